"""Public files, against the counts and values published for them."""

import networkx as nx
import pytest

import graphwalks as gw
from tests.io.helpers import assert_same_chain

COUNTS = {
    "graphs/wiki-Vote.txt": (7115, 103689, True),
    "graphs/as20graph.txt": (6474, 13895, False),
    "graphs/CA-GrQc.txt": (5242, 14496, False),
    "graphs/email-Eu-core.txt": (1005, 25571, True),
    "graphs/facebook_combined.txt": (4039, 88234, False),
    "graphs/out.dolphins": (62, 159, False),
    "graphs/foodweb-baydry.konect": (128, 2137, True),
    "graphs/out.arenas-jazz": (198, 2742, False),
    "graphs/out.contiguous-usa": (49, 107, False),
    "graphs/bcspwr10.mtx": (5300, 8271 + 5300, False),
    "graphs/GD97_b.mtx": (47, 132, False),
    "graphs/ca-netscience.mtx": (379, 914, False),
    "graphs/minnesota.smat": (2642, 3303, False),
    "graphs/dolphins.gml": (62, 159, False),
    "graphs/football.gml": (115, 613, False),
    "graphs/polblogs.gml": (1490, 19090, True),
    "graphs/PowerGrid.gml": (4941, 6594, False),
    "graphs/bfmaier_anonymized_fb_network.gml": (362, 1988, False),
    "graphs/USAir97.net": (332, 2126, False),
    "graphs/ERDOS971.NET": (472, 1314, False),
    "graphs/piedmont.graphml": (353, 948, True),
    "graphs/LesMiserables.gexf": (77, 254, True),
    "graphs/US Airports.gexf": (235, 1297, False),
    "graphs/unix.dot": (41, 49, True),
    "graphs/miserables.json": (77, 254, False),
    "graphs/asoiaf-all-edges.csv": (796, 2823, False),
    "graphs/flights-airport.csv": (305, 5366, True),
    "graphs/PGPgiantcompo.graph": (10680, 24316, False),
    "graphs/hep-th.graph": (8361, 15751, False),
    "graphs/lesmis.graph": (77, 254, False),
    "graphs/wing.graph": (62032, 121544, False),
    "graphs/myciel5.col": (47, 236, False),
    "graphs/queen5_5.col": (25, 160, False),
    "chains/occupationalStatus.csv": (8, 64 - 2, True),
    "chains/die.tra": (13, 20, True),
    "chains/dice.tra": (13, 20, True),
    "chains/crowds5_5.tra": (8607, 15113, True),
    "chains/poll2.tra": (12, 22, True),
    "chains/cluster.sm.tra": (276, 1120, True),
}


@pytest.mark.parametrize("name", COUNTS)
def test_node_and_edge_counts(real_data, name):
    G = gw.read(real_data / name)
    assert (len(G), G.number_of_edges(), G.is_directed()) == COUNTS[name]
    assert_same_chain(gw.Chain.read(real_data / name), gw.Chain(G))


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("../graphs/london.connections.csv", "1 of 349 pairs.*directed=False"),
        ("sp 2017.csv", "line 20.*two tables.*lines="),
        ("sp_1981-2016.csv", "several tables.*lines="),
        ("cage5.mtx", "transpose=True"),
        ("rain.csv", "fit"),
        ("holson.csv", "fit"),
        ("rating_data_raw.csv", "fit_events"),
        ("channel_paths.csv", "fit"),
        ("dice.sta", r"\.tra"),
        ("die.lab", r"\.tra"),
    ],
)
def test_errors_suggest_remedies(real_data, name, remedy):
    with pytest.raises(gw.FileFormatError, match=f"^{name.split('/')[-1]}.*{remedy}"):
        gw.read(real_data / "chains" / name)


def test_suggested_remedies_resolve_errors(real_data):
    directory = real_data / "chains"
    assert gw.read(directory / "cage5.mtx", transpose=True).number_of_edges() == 233
    ratings = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC", "D", "NR"]
    one_year = gw.read(directory / "sp_1981-2016.csv", lines=(3, 9), states=ratings)
    assert set(gw.classify(one_year).absorbing) == {"D", "NR"}
    notches = [
        line.split(",")[0] for line in (directory / "sp 2017.csv").read_text().splitlines()[:17]
    ]
    options = {"lines": (1, 17), "states": [*notches, "D"]}
    with pytest.raises(gw.FileFormatError, match=r"sums to 96\.82.*normalize=True"):
        gw.read(directory / "sp 2017.csv", **options)
    assert len(gw.read(directory / "sp 2017.csv", **options, normalize=True)) == 18


def test_matrices_and_weights(real_data):
    credit = gw.read(real_data / "chains/JLT.csv")
    assert list(credit) == list(range(8))
    assert credit.graph["read"]["rescaled"] == pytest.approx(2e-4)
    shop = gw.read(real_data / "chains/supermarket_transition_matrix.csv")
    assert (len(shop), shop.in_degree("entrance"), shop.out_degree("checkout")) == (6, 0, 0)
    assert gw.read(real_data / "chains/occupationalStatus.csv").size("weight") == 3498
    for name in ("miserables.json", "lesmis.graph", "LesMiserables.gexf"):
        total = gw.read(real_data / "graphs" / name).size("weight")
        assert total == nx.les_miserables_graph().size("weight")
    assert gw.read(real_data / "graphs/wiki-Vote.txt").graph["read"]["dead_ends"] == 1005


@pytest.mark.parametrize(
    ("name", "face", "terminal_label"), [("die", "one", "done"), ("dice", "six", "end")]
)
def test_the_knuth_yao_die(real_data, name, face, terminal_label):
    chain = gw.Chain.read(real_data / f"chains/{name}.tra")
    labels = chain.attributes["labels"]
    assert gw.hitting_probabilities(chain, labels[face])[0] == pytest.approx(1 / 6, rel=1e-12)
    assert gw.hitting_times(chain, labels[terminal_label])[0] == pytest.approx(11 / 3, rel=1e-12)


def test_the_crowds_protocol(real_data):
    chain = gw.Chain.read(real_data / "chains/crowds5_5.tra")
    published = {
        "observe0Greater1": 0.3328800375801578,
        "observeIGreater1": 0.1522194965,
        "observeOnlyTrueSender": 0.32153724292835045,
    }
    for label, value in published.items():
        probabilities = gw.hitting_probabilities(chain, chain.attributes["labels"][label])
        assert probabilities[0] == pytest.approx(value, abs=1e-6)


def test_polling_in_continuous_time(real_data):
    G = gw.read(real_data / "chains/poll2.tra")
    busy = set(G) - set(G.graph["labels"]["idle1"])
    assert gw.first_passage(G, 0, busy).cdf(1) == pytest.approx(0.393469, abs=5e-7)


def test_chutes_and_ladders(real_data):
    G = gw.read(real_data / "chains/chutes_ladders.csv")
    # The file rounds 1/6 to four decimals, which changes the published 39.2251223 by 5e-4.
    assert gw.hitting_times(G, 100)[0] == pytest.approx(39.224625, abs=1e-6)
