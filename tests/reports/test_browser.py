import shutil
from pathlib import Path

import numpy as np
import pytest

import netemu

LAPTOP, PHONE, A4 = (1280, "screen"), (360, "screen"), (688, "print")
FAULTS = """() => {
  const faults = [], edge = document.documentElement.clientWidth;
  const outside = (inner, outer) => {
    const a = inner.getBoundingClientRect(), b = outer.getBoundingClientRect();
    return a.width && (a.left < b.left - 2 || a.right > b.right + 2);
  };
  if (document.documentElement.scrollWidth > edge) faults.push("the page scrolls sideways");
  for (const cell of document.querySelectorAll("th, td")) {
    if (outside(cell, cell.closest(".rows")) || cell.scrollWidth > cell.clientWidth + 1)
      faults.push(`a clipped cell: ${cell.textContent}`);
  }
  for (const panel of document.querySelectorAll(".panel")) {
    const svg = panel.querySelector("svg");
    if (!svg?.querySelector(".role-mark > *")) faults.push("an empty panel");
    for (const text of panel.querySelectorAll("text:not([opacity='0'])")) {
      const {a, b} = text.getScreenCTM();
      if (Math.hypot(a, b) * parseFloat(text.getAttribute("font-size")) < 9)
        faults.push(`tiny text: ${text.textContent}`);
      const top = (element) => element.getBoundingClientRect().top;
      const above = text.textContent && top(text) < top(svg) - 3;
      if (above || outside(text, svg)) faults.push(`clipped text: ${text.textContent}`);
      if (/undefined|NaN|…/.test(text.textContent)) faults.push(`no label: ${text.textContent}`);
    }
  }
  return faults;
}"""


def settled(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector("figure[aria-busy=true]", state="detached")


def require_readable(page):
    assert page.locator(".panel").count()
    for width, media in (LAPTOP, PHONE, A4):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        settled(page)
        assert page.evaluate(FAULTS) == [], (width, media)


def section(page, title):
    return page.locator("section", has=page.locator("h2", has_text=title))


def column(table, number):
    return table.locator(f"tbody tr:not([hidden]) td:nth-child({number})").all_text_contents()


def test_a_run_shows_its_bottleneck_and_names_as_typed(visit, slowed, names):
    page = visit(slowed)
    blamed = section(page, "The bottleneck")
    assert f"latency mostly on {names[2]}–{names[3]}" in blamed.inner_text()
    assert column(blamed, 1)[0] == f"{names[2]} ↔ {names[3]}"
    assert sum(float(share[:-1]) for share in column(blamed, 4)) == pytest.approx(100, abs=0.6)
    assert column(section(page, "Events"), 4) == ["latency 200ms"]
    assert column(section(page, "Nodes"), 1) == names
    on_map = section(page, "How busy").locator(".role-mark text").all_text_contents()
    assert {name.replace(" ", "") for name in on_map} == {name.replace(" ", "") for name in names}
    for link in page.locator("a").all():
        assert (slowed / link.get_attribute("href")).exists()
    require_readable(page)


def test_a_sweep_leads_with_refusals_and_is_readable(visit, swept):
    page = visit(swept.folder)
    first = page.locator("section").first
    assert first.get_attribute("class") == "bad"
    assert swept.cells.query("status == 'refused'").error.iloc[0] in first.inner_text()
    costs = section(page, "The cost of reaching")
    assert {"not within 2 rounds", "refused", "0 B"} <= set(column(costs, 7))
    assert {"6 of 6", "0 of 6"} <= set(column(costs, 4))
    assert "95% confidence" in costs.inner_text()
    assert "0 B" in costs.locator(".panel").nth(1).locator("text").all_text_contents()
    assert "rounds=2" in column(section(page, "What the labels stand for"), 3)
    assert "a tie" in section(page, "Who wins").locator(".panel").first.text_content()
    require_readable(page)


def test_the_reader_can_hover_hide_choose_sort_and_filter(visit, swept, labels):
    page = visit(swept.folder)
    curves = section(page, "Accuracy against")
    curves.locator("select").select_option("link.latency=100ms, delivery=reliable")
    for label in swept.spec["protocols"]:
        if label != labels[1]:
            curves.get_by_role("button", name=label, exact=True).click()
    settled(page)
    by_time = curves.locator(".panel").last
    assert by_time.locator(".mark-line path").count() == 1
    by_time.locator(".mark-symbol path").last.hover(force=True)
    (row,) = swept.table[
        (swept.table.protocol == labels[1])
        & (swept.table["link.latency"] == "100ms")
        & (swept.table.delivery == "reliable")
    ].itertuples()
    tip = page.locator("#vg-tooltip-element").inner_text()
    assert tip.startswith(
        f"{labels[1]}\ntime: {row.time_s:.4g} s\nSENR (dB): {row.senr_db:.4g} (95%"
    )

    highest = by_time.locator(".mark-symbol path").last.bounding_box()["y"]
    assert highest - by_time.bounding_box()["y"] < 40, "the axis closes in on what is left"

    results = section(page, "At the end")
    assert results.locator("table").evaluate("t => getComputedStyle(t).display") == "table"
    results.locator("input").fill("RELIABLE 1ms")
    results.get_by_role("columnheader", name="time", exact=True).click()
    kept = swept.table[
        (swept.table.delivery == "reliable") & (swept.table["link.latency"] == "1ms")
    ]
    assert column(results, 1) == list(kept.sort_values("time_s", kind="stable").protocol)


def test_two_hundred_nodes_are_readable(visit, tmp_path):
    options = {"rounds": 1, "problem": "average:N=4", "link": "bandwidth=1Mbit/s"}
    netemu.run("grid:nodes=200", "consensus", clock="virtual", out=tmp_path, **options)
    netemu.report(tmp_path)
    page = visit(tmp_path)
    assert len(column(section(page, "Nodes"), 1)) == 200
    require_readable(page)


def test_a_picture_is_shown_as_one(visit, tmp_path):
    np.save(tmp_path / "hill.npy", np.outer(np.hanning(12), np.hanning(16)))
    problem, folder = f"signal:file={tmp_path / 'hill.npy'}", tmp_path / "run"
    netemu.run("ring:nodes=3", "nids", problem=problem, rounds=3, clock="virtual", out=folder)
    netemu.report(folder)
    page = visit(folder)
    assert section(page, "Reconstruction").locator("image").count() == 2
    require_readable(page)


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_folders_of_format_1_are_readable(visit, tmp_path, kind):
    shutil.copytree(Path(__file__).parents[1] / "results/format1" / kind, tmp_path / kind)
    netemu.report(tmp_path / kind)
    page = visit(tmp_path / kind)
    assert section(page, "Accuracy").first.locator(".panel").count() == 3
    require_readable(page)
