"""A data table as named columns of numbers or of text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from netemu import InputError
from netemu.tables import Row, Table, is_missing, is_number, is_text, names_a_summary, unknown

from .files import check_shape
from .header import take_names

_AMOUNT = re.compile(r"([^\w\s.,+-]?) ?[-+]?\d[\d.,' \u00a0]*([^\d]{0,8})")
_WORDS_FOR_NOTHING = ("none", "-", "--", ".")


@dataclass
class Columns:
    """A table's named columns. Each is a vector: of float64, or of objects if it is text."""

    place: str
    names: list[str]
    """The header's names, or the columns' numbers from 1 if there is no header."""
    values: list[np.ndarray]
    has_header: bool
    notes: list[str] = field(default_factory=list)

    def find(self, name: str) -> int:
        """The column of this name, or else of this name in another case."""
        alike = self._by_folded_name.get(name.casefold(), [])
        found = [k for k in alike if self.names[k] == name] or alike
        if len(found) > 1:
            raise InputError(f"{self.place}: {len(found)} columns are called {name!r}")
        if not found:
            raise InputError(f"{self.place}: {unknown('column', name, self.names)}")
        return found[0]

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for k, name in enumerate(self.names):
            index.setdefault(name.casefold(), []).append(k)
        return index


def read_columns(
    table: Table,
    header: bool | None = None,
    ignored: Sequence[str] = (),
    categories: Sequence[str] = (),
    only: Collection[str] | None = None,
) -> Columns:
    """Titles and a column of row names are left out. `only` names the columns that are wanted."""
    place, heading = table.place, take_names(table, header)
    width = max(table.width, len(table.sample[0].cells))
    names = heading or [str(k + 1) for k in range(width)]
    check_shape(place, table.length, len(names))
    every = Columns(place, names, [], bool(heading))
    dropped, stated = ({*map(every.find, listed)} for listed in (ignored, categories))
    if len(names) > 1 and (not names[0] if heading else table.has_quoted_row_names()):
        dropped.add(0)
        table.notes.append("The first column is left out, as row names.")
    # Each time that pandas reads and writes a table, it adds such a column.
    dropped |= {k for k, name in enumerate(names) if re.fullmatch(r"Unnamed: 0(\.\d+)?", name)}
    kept = [k for k in range(len(names)) if k not in dropped]
    if only is not None:
        wanted = {name.casefold() for name in only}
        kept = [k for k in kept if names[k].casefold() in wanted]
    worded: dict[int, list[str]] = {k: [] for k in kept if k in stated or _holds_text(table, k)}
    parser = _Parser(table, names, [k for k in kept if k not in worded])
    rows = []
    for row in table:
        rows.append(parser.numbers(row))
        for k, cells in worded.items():
            cells.append(parser.label(row, k, k in stated))
    if names_a_summary(label := row.cells[0]) and worded.get(0, []).count(label) < 2:
        raise InputError(f"{place}, line {row.line}: {label!r} looks like a summary; take it out")
    for k in sorted(worded.keys() - stated):
        worded[k] = respelled(worded[k], names[k], table.notes)
    numbers = iter(np.array(rows).T)
    values = [np.array(worded[k], object) if k in worded else next(numbers) for k in kept]
    return Columns(place, [names[k] for k in kept], values, bool(heading), table.notes)


def spelling_key(label: str) -> str:
    """The same for Yes, yes and `yes.`. In codes such as A and a, or AA and Aa, case matters."""
    key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return key if len(set(key)) > 1 else label


def respelled(cells: list[str], name: str, notes: list[str]) -> list[str]:
    """Each label in its commonest spelling."""
    usual: dict[str, str] = {}
    counted = Counter(cells).most_common()
    spelled = {label: usual.setdefault(spelling_key(label), label) for label, _ in counted}
    if odd := [label for label, spelling in spelled.items() if label != spelling]:
        notes.append(
            f"In column {name!r}, spellings such as {odd[0]!r} and {spelled[odd[0]]!r} count as "
            f"one; categories={name} keeps them apart."
        )
    return [spelled[cell] for cell in cells]


def _holds_text(table: Table, k: int) -> bool:
    """Amounts such as 12 kg or $5 are numbers written wrongly, and no categories."""
    cells = [row.cells[k] for row in table.sample if k < len(row.cells)]
    if all(map(is_number, cells[:3])):
        return False
    words = [cell for cell in cells if is_text(cell)]
    if len(words) <= sum(map(is_number, cells)):
        return False
    units = {found and found.groups() for found in map(_AMOUNT.fullmatch, words)}
    return None in units or len(units) > 1


class _Parser:
    """Turns a row's cells into values, or says which cell is at fault."""

    def __init__(self, table: Table, names: list[str], numeric: list[int]) -> None:
        self._place, self._style = table.place, table.style
        self._names, self._numeric = names, numeric

    def numbers(self, row: Row) -> np.ndarray:
        width = len(self._names)
        if len(row.cells) > width:
            raise InputError(
                f"{self._place}, line {row.line}: {len(row.cells)} values in a table of "
                f"{width} columns"
            )
        row.cells.extend([""] * (width - len(row.cells)))
        try:
            if self._style.decimal == ".":
                values = np.array([row.cells[k] for k in self._numeric], np.float64)
                if np.isfinite(values).all():
                    return values
        except ValueError:
            pass
        return np.array([self._number(row, k) for k in self._numeric])

    def label(self, row: Row, k: int, stated: bool) -> str:
        cell = row.cells[k]
        if "\ufffd" in cell:
            raise self._fault(row, k, "not UTF-8 text; save the file as UTF-8")
        if is_missing(cell) and not stated and cell.casefold() not in _WORDS_FOR_NOTHING:
            remedy = f"categories={self._names[k][:40]} makes that a category of its own"
            raise self._fault(row, k, f"the value is missing; {remedy}")
        return cell

    def _number(self, row: Row, k: int) -> float:
        cell = row.cells[k]
        text = self._style.plain(cell)
        try:
            value = float(f"{text[:-1]}e-2" if text.endswith("%") else text)
        except ValueError:
            value = math.nan
        if math.isfinite(value):
            return value
        if is_missing(cell):
            raise self._fault(row, k, "the value is missing")
        if is_number(cell) and "," in text:
            problem = "its marks could be for decimals or for thousands; write plain numbers"
        elif row.cells == self._names:
            problem = "this row repeats the header; take it out"
        elif len(self._numeric) > 2 and not any(is_number(row.cells[j]) for j in self._numeric[1:]):
            problem = "this row has no numbers; if it holds units or more headings, take it out"
        else:
            name = self._names[k][:40]
            problem = (
                f"not a finite number; correct it, or else ignore={name} leaves the column out, "
                f"and categories={name} reads it as text"
            )
        raise self._fault(row, k, f"{cell[:40]!r}: {problem}")

    def _fault(self, row: Row, k: int, problem: str) -> InputError:
        name = self._names[k]
        called = "" if name == str(k + 1) else f" ({name[:40]!r})"
        return InputError(f"{self._place}, line {row.line}, column {k + 1}{called}: {problem}")
