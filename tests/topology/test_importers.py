import json
import math
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netemu import InputError
from netemu.topology.load import load_network

ONE_DEGREE_S = 6371 * math.pi / 180 / 200_000
ZOO = """graph [
  node [ id 0 label "A" Longitude 0 Latitude 0 ]
  node [ id 1 label "None" ]
  node [ id 2 label "None" Longitude 2 Latitude 0 ]
  node [ id 3 label "Z&#252;rich" ]
  edge [ source 0 target 1 ]  edge [ source 1 target 2 ]  edge [ source 2 target 3 ]
  edge [ source 0 target 2 LinkSpeedRaw 1000.0 ]  edge [ source 2 target 0 LinkSpeedRaw 500 ]
  edge [ source 0 target 0 ]
]"""
EDGES = "from,to,latency_ms,loss_pct,bandwidth_mbps\na,b,1.5,0.5,10\nb,007,2,0,2.5\n"
MATRIX = "Source,b,a,c\na,20,1,\nb,2,30,0\nd,8,6,4\n"
GRAPHML = """<graphml><key id="k" for="edge" attr.name="delay"><default>5ms</default></key>
<graph edgedefault="undirected"><node id="a"/><node id="b"/><node id="c"/>
<edge source="a" target="b"/><edge source="b" target="c" directed="true"><data key="k">1ms</data>
</edge></graph></graphml>"""


def node_link(positions, key="edges", **edge):
    nodes = [{"id": i, "name": f"N{i}", "pos": pos} for i, pos in enumerate(positions)]
    return json.dumps({"nodes": nodes, key: [{"source": 0, "target": 1, **edge}]})


def test_zoo_quirks(load, link):
    network = load(ZOO, "zoo.gml")
    assert network.names == ("A", "None-1", "None-2", "Zürich")
    assert link(network, "A", "None-2").bandwidth_bps == 1500
    assert link(network, "A", "None-2").latency_s == pytest.approx(2 * ONE_DEGREE_S)
    assert link(network, "A", "None-1").latency_s == pytest.approx(ONE_DEGREE_S)
    assert link(network, "None-2", "Zürich").latency_s == 0.01
    assert (network.inferred[0, 1], network.inferred[2, 3]) == ("placed", "default")
    assert len(network.links) == 8


def test_shadow_units(load, link):
    network = load(
        'graph [ directed 1 node [ id 0 host_bandwidth_up "2 Kibit" ] node [ id 1 ]\n'
        'edge [ source 0 target 1 latency "8320 us" packet_loss 0.25 ] ]',
        "shadow.gml",
    )
    assert (link(network, "0", "1").latency_s, link(network, "0", "1").loss) == (0.00832, 0.25)
    assert (network.nodes[0].uplink_bps, len(network.links)) == (2048, 1)


def test_graphml_defaults_and_mixed_directions(load, link):
    network = load(GRAPHML, "net.graphml")
    assert [link(network, *ends).latency_s for ends in ("ba", "bc")] == [0.005, 0.001]
    assert len(network.links) == 3


@pytest.mark.parametrize("key", ["edges", "links"])
def test_node_link(load, key):
    earth = [[10, 0], [11, 0]]
    assert load(node_link(earth, key, dist=400), "n.json").links[0, 1].latency_s == 0.002
    assert load(node_link(earth, key), "n.json").links[0, 1].latency_s == pytest.approx(
        ONE_DEGREE_S
    )


@pytest.mark.parametrize("positions", [[[283, 248], [451, 201]], [[0.1, 0.2], [0.9, 0.5]]])
def test_a_drawing_gives_no_latency(load, positions):
    network = load(node_link(positions, dist=11728), "n.json")
    assert (network.links[0, 1].latency_s, network.inferred[0, 1]) == (0.01, "default")
    assert "not geographic" in " ".join(network.notes)


def test_a_matrix_is_matched_by_name(load, link):
    nested = {"a": {"b": 20, "a": 1}, "b": {"a": 30, "c": 0}, "d": {"b": 8, "a": 6, "c": 4}}
    for text, name in ((MATRIX, "m.csv"), (json.dumps({"data": nested}), "m.json")):
        network = load(text, name, "unit=ms,rtt=true")
        assert [link(network, *ends).latency_s for ends in ("ab", "ba", "dc")] == [
            0.01,
            0.015,
            0.002,
        ]
        assert len(network.links) == 5
        assert len(load(text, name, "unit=ms,rtt=false,directed=false").links) == 8
        for options in ("", "unit=ms", "rtt=true"):
            with pytest.raises(InputError, match="unit=ms,rtt=true"):
                load(text, name, options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + EDGES.replace("\n", "\r\n"), ""),
        (EDGES.replace(",", ";").replace(".", ","), ""),
        ("Links of the lab\nMarch,2026\n\n" + EDGES + ",,,\n", ""),
        (
            "Source\tTarget\tRTT (ms)\tDelivery\tBandwidth [Mbit/s]\n"
            "a\tb\t3\t.995\t10\nb\t007\t4\t1\t2.5",
            "",
        ),
        (
            "# x\n a b 1.5 0.005 10\n b 007 2 0 2.5\n",
            "unit=ms,columns=from/to/latency/loss_fraction/bw_Mbps",
        ),
        (
            "u,v,weight,loss,bw\na,b,1500,0.5%,10Mbps\nb,007,2000,0,2.5Mbps\n",
            "attributes=weight:latency_us",
        ),
    ],
)
def test_edge_lists_as_people_save_them(load, link, text, options):
    clean = load(EDGES, "clean.csv")
    assert (link(clean, "b", "a").latency_s, link(clean, "b", "a").loss) == (0.0015, 0.005)
    assert link(clean, "007", "b").bandwidth_bps == 2.5e6
    assert load(text, "saved.csv", options) == clean


@pytest.mark.parametrize(
    ("text", "name", "options", "cause"),
    [
        ("a b 0.5\nb c 0.7\n", "e.txt", "", "columns=from/to/delivery"),
        ("from,to,loss\na,b,0.5\n", "e.csv", "", "line 2.*loss_pct or .*loss_fraction"),
        ("from,to,latency\na,b,5\n", "e.csv", "", "unit=ms"),
        ("from;to;latency_ms\na;b;1,234\n", "e.csv", "", "line 2.*point"),
        ("city,other\na,b\nb,c\n", "e.csv", "", "header=true"),
        ("from,to\na,b\nb,a\nb,c\n", "e.csv", "", "directed=true"),
        ("from,to,mtu\na,b,900\na,b,1200\n", "e.csv", "", "repeated edges differ in mtu"),
        (EDGES, "e.csv", "unit=ms", "unit does not apply"),
        (ZOO, "z.gml", "directed=true", "directed does not apply"),
        (ZOO.replace("target 3", "target 9"), "z.gml", "", "line 6: there is no node"),
        (ZOO[:-1], "z.gml", "", "never closed"),
        ("a [ " * 100, "z.gml", "", "nested deeper"),
        ("[" * 100_000, "n.json", "", "nested deeper"),
        ('{"a": {"b": 1, "b": 2}}', "n.json", "", "'b' is given twice"),
        ('<!DOCTYPE g [<!ENTITY a "b">]>' + GRAPHML, "g.graphml", "", "DOCTYPE"),
    ],
    ids=lambda value: value[:20],
)
def test_ambiguous_or_broken_files_name_the_cause(load, text, name, options, cause):
    with pytest.raises(InputError, match=cause):
        load(text, name, options)


def test_import_inside_a_topology_file(load, link, tmp_path):
    (tmp_path / "m.csv").write_text(MATRIX)
    network = load("import: {file: m.csv, unit: ms, rtt: true}\ndefaults: {loss: 1%}\n")
    assert (link(network, "a", "b").latency_s, link(network, "a", "b").loss) == (0.01, 0.01)


def test_a_networkx_graph(link):
    graph = nx.grid_2d_graph(2, 2)
    nx.set_node_attributes(graph, {node: (9 * node[0], node[1]) for node in graph}, "pos")
    graph.edges[(0, 0), (0, 1)].update(latency_ms=3, bandwidth="1Mbit/s")
    network = load_network(graph)
    assert link(network, "(0, 1)", "(0, 0)").bandwidth_bps == 1e6
    assert sorted({spec.latency_s for spec in network.links.values()}) == [0.003, 0.01]


SAMPLES = [
    (ZOO, "z.gml", ""),
    (GRAPHML, "g.graphml", ""),
    (EDGES, "e.csv", ""),
    (MATRIX, "m.csv", "unit=ms,rtt=true"),
    (node_link([[10, 0], [11, 0]], dist=4), "n.json", ""),
    ("edges: [{from: a, to: b, loss: 1%}]\nevents: [{at: 1s, down: [a, b]}]\n", "t.yaml", ""),
]
SPLICES = st.sampled_from([*'[]{}",:;\n\t -0.<>/&*', "", "1e999", "nan", "null", "[]", "{}", "\0"])


@pytest.mark.parametrize(("text", "name", "options"), SAMPLES, ids=[each[1] for each in SAMPLES])
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 8), SPLICES), max_size=3))
def test_a_damaged_file_loads_sanely_or_is_refused(load, text, name, options, edits):
    for at, length, splice in edits:
        at %= len(text)
        text = text[:at] + splice + text[at + length :]
    with suppress(InputError):
        for spec in load(text, name, options).links.values():
            assert 0 <= spec.latency_s < math.inf
            assert 0 <= spec.loss <= 1


def test_a_matrix_matches_names_in_any_case_and_refuses_a_total(load):
    rows = "a,0,2,4\nb,2,0,6\nc,4,6,0\n"
    clean = load(",a,b,c\n" + rows, "clean.csv", "unit=ms,rtt=true")
    assert load(",A,B,C\n" + rows, "upper.csv", "unit=ms,rtt=true") == clean
    with pytest.raises(InputError, match="'Total' looks like a summary"):
        load(",a,b,c\n" + rows + "Total,6,8,10\n", "total.csv", "unit=ms,rtt=true")


def test_a_latency_is_never_taken_for_a_node(load):
    with pytest.raises(InputError, match="has latency_ms for one"):
        load("to,latency_ms,loss_pct\na,1,0\nb,2,0\n", "edges.csv")


def test_names_with_a_line_break_or_a_joiner(load):
    network = load('from,to\n"New\nYork",بندر\u200cعباس\n', "e.csv")
    assert network.names == ("New York", "بندر\u200cعباس")


@pytest.mark.parametrize(("depth", "cause"), [(32, "does not fit"), (33, "deeper than the limit")])
def test_the_depth_of_json(load, depth, cause):
    with pytest.raises(InputError, match=cause):
        load("[" * depth + "]" * depth, "deep.json")
