import json

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.io.record import describe_reading
from tests.io.helpers import (
    get_arc_weights,
    get_error_message,
    get_notes,
    make_named_file,
    read_graph,
    symmetrize,
)

TRIPS = {("home", "cart"): 1200.0, ("cart", "pay"): 3.5, ("pay", "home"): 2.0}


@pytest.mark.parametrize(
    "text",
    [
        "from,to,count\nhome,cart,1200\ncart,pay,3.5\npay,home,2\n",
        "\ufeffFROM,To,Count\r\nhome,cart,1200\r\ncart,pay,3.5\r\npay,home,2",
        "from,to,count\rhome,cart,1200\rcart,pay,3.5\rpay,home,2\r",
        "from;to;count\nhome;cart;1.200\ncart;pay;3,5\npay;home;2\n",
        "sep=;\nfrom;to;count\nhome;cart;1 200\ncart;pay;3,5\npay;home;2\n",
        'from,to,count\nhome,cart,"1,200"\ncart,pay,3.5\npay,home,2\n',
        "from\tto\tcount\nhome\tcart\t1200\ncart\tpay\t7/2\npay\thome\t2\n",
        "from | to | count\nhome | cart | 1200\ncart | pay | 3.5\npay | home | 2\n",
        "from to count\nhome  cart 1200\ncart pay 3,5 # a remark\n  pay home 2\n",
        'from, to, count\nhome, "cart", 1200\ncart , pay, 3.5\npay, home, 2\n',
        "Trips in May,,\n\nfrom,to,count\nhome,cart,1200\n,,\ncart,pay,3.5\npay,home,2\n\n",
        "Trips, May 2024\nfrom,to,count\nhome,cart,1200\ncart,pay,3.5\npay,home,2\n",
        "from,to,count,\nhome,cart,1200,\ncart,pay,3.5\npay,home,2,\n",
        ",,from,to,count\n,,home,cart,1200\n,,cart,pay,3.5\n,,pay,home,2\n",
        "from,to,count\nhome,cart,1200\ncart,pay,3.5\npay,home,2\nTotal,,1205.5\nSource: logs\n",
        ",from,to,count\n0,home,cart,1200\n1,cart,pay,3.5\n2,pay,home,2\n",
        '"from" "to" "Freq"\n"1" "home" "cart" 1200\n"2" "cart" "pay" 3.5\n"3" "pay" "home" 2\n',
        "count,to_state,from_state\n1200,cart,home\n3.5,pay,cart\n2,home,pay\n",
        "```csv\nfrom,to,count\n-,-,-\nhome,cart,1200\ncart,pay,3.5\npay,home,2\n```\n",
        "# from,to,count\nhome,cart,1200\ncart,pay,3.5\npay,home,2\n",
        "Source,Target,Type,Id,Label,timeset,Weight\nhome,cart,Directed,0,,,1200\n"
        "cart,pay,Directed,1,,,3.5\npay,home,Directed,2,,,2\n",
    ],
)
def test_edge_list_dialects_parse_identically(text):
    assert get_arc_weights(read_graph(text, "trips.csv")) == TRIPS


@pytest.mark.parametrize(
    ("text", "directed"),
    [
        ("1 2\n2 3\n3 4\n", False),
        ("1 2\n2 1\n2 3\n3 2\n3 3\n", False),
        ("1 2\n2 1\n2 3\n3 2\n3 4\n4 1\n", True),
        ("1 1\n1 2\n2 3\n", False),
        ("a b 2\nb a 3\nb c 1\nc b 4\n", True),
        ("a b 0.25\na c 0.75\nb c 1\n", True),
        ("origin,destination\na,b\nb,c\n", True),
        ("source,target\na,b\nb,c\n", False),
        ("FromNodeId ToNodeId\n1 2\n2 3\n", False),
        ("# Directed graph\n1 2\n2 3\n3 4\n", True),
        ("# Undirected graph\n1 2\n2 1\n2 3\n", False),
        ("# directed: false\n1 2\n2 1\n2 3\n", False),
        ("# Directed graph\n# which is undirected\n1 2\n2 1\n2 3\n3 2\n3 4\n4 1\n", True),
        ("% asym unweighted\n1 2\n2 3\n3 4\n", True),
        ("from,to,type\na,b,Undirected\nb,c,Undirected\n", False),
    ],
)
def test_direction_inference(text, directed):
    assert read_graph(text).is_directed() == directed
    assert read_graph(text, directed=not directed).is_directed() != directed


def test_reciprocal_edges_merge_and_duplicates_sum():
    assert get_arc_weights(read_graph("a b 2\nb a 2\nb b 5\n")) == {
        ("a", "b"): 2,
        ("b", "a"): 2,
        ("b", "b"): 5,
    }
    assert get_arc_weights(read_graph("a b 2\nb a 3\n", directed=False)) == symmetrize(
        {("a", "b"): 5}
    )
    assert get_arc_weights(read_graph("from,to\na,b\na,b\na,c\n")) == {("a", "b"): 2, ("a", "c"): 1}


def test_mixed_types_and_transposing():
    text = "Source,Target,Type\na,b,Directed\nb,c,Undirected\n"
    assert set(get_arc_weights(read_graph(text))) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert set(get_arc_weights(read_graph(text, transpose=True))) == {
        ("b", "a"),
        ("b", "c"),
        ("c", "b"),
    }


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("5 -2\n-2 0\n0 5\n", [5, -2, 0]),
        ("1 900000000000\n1 2\n2 3\n", [1, 900000000000, 2, 3]),
        (f"1 {10**30}\n1 2\n2 3\n", [1, 10**30, 2, 3]),
        ("007 7\n7 8\n8 9\n", ["007", "7", "8", "9"]),
        ("1 2\n" * 300 + "2 02\n", ["1", "2", "02"]),
        ("1 2\n" * 300 + "2 +2\n", ["1", "2", "+2"]),
        ("1 2\n" * 300 + "2 x\n", ["1", "2", "x"]),
        ("u,v\nNA,null\nnull,nan\n", ["NA", "null", "nan"]),
        ('u,v\n"Paris, TX",Zürich\nZu\u0308rich,東京\n', ["Paris, TX", "Zürich", "東京"]),
        ("New York\tLos Angeles\nLos Angeles\tBoise\n", ["New York", "Los Angeles", "Boise"]),
        ("u,v\n#cats,#dogs\n#dogs,C#\n", ["#cats", "#dogs", "C#"]),
        ("from,to\nann,bo\n#cats,bo\n# a remark\nbo,cy\n", ["ann", "bo", "#cats", "cy"]),
        ("1,2\n#2,9\n2,3\n3,4\n", [1, 2, 3, 4]),
        ("0,1\nx,y\ny,z\n", ["x", "y", "z"]),
        ("from,to,2020\nx,y,p\ny,z,q\n", ["x", "y", "z"]),
        ("a b\n" * 300 + "a abcdefghij\na abcdefghik\n", ["a", "b", "abcdefghij", "abcdefghik"]),
        ("a b\nb c\nc 1\n1 2\n", ["a", "b", "c", "1", "2"]),
        ("a source\nsource target\ntarget a\n", ["a", "source", "target"]),
        ("# Directed graph\n0 1\n1 0\n", [0, 1]),
        ("u v\nv w\n", ["u", "v", "w"]),
        ("node1,node2\nnode2,node3\n", ["node1", "node2", "node3"]),
        ("gene1,gene2\n1,2\n2,3\n3,4\n", [1, 2, 3, 4]),
        ("1\t\t2\n2\t\t3\n3\t\t4\n", [1, 2, 3, 4]),
        ("My small network\n1 2\n2 3\n3 4\n", [1, 2, 3, 4]),
        ("4\n3\n1 2\n2 3\n3 4\n", [1, 2, 3, 4]),
        ("4 120\n" + "1 2\n2 3\n3 4\n" * 40, [1, 2, 3, 4]),
    ],
)
def test_label_parsing(text, nodes):
    assert list(map(repr, read_graph(text))) == list(map(repr, nodes))


def test_length_column_is_not_default_weight():
    text = "u,v,length,name\n1,2,30.5,High St\n2,3,12,\n"
    G = read_graph(text)
    assert G[1][2] == {"length": 30.5, "name": "High St"}
    assert "weight='length'" in get_notes(G)
    assert get_arc_weights(read_graph(text, weight="length")) == symmetrize(
        {(1, 2): 30.5, (2, 3): 12}
    )
    assert "'length', 'name'" in get_error_message(text, weight="width")


def test_konect():
    timestamped = read_graph(
        "% sym positive\n% 3 2 2\n1 2 1 1082040961\n2 1 1 1082155839\n2 3 1 1082414391\n"
    )
    assert get_arc_weights(timestamped) == symmetrize({(1, 2): 2, (2, 3): 1})
    bipartite = read_graph("% bip unweighted\n1 1\n1 2\n2 2\n")
    assert get_arc_weights(bipartite) == symmetrize(
        {("L1", "R1"): 1, ("L1", "R2"): 1, ("L2", "R2"): 1}
    )
    signed = "% asym signed\n1 2 1\n2 3 -1\n"
    assert "line 3" in get_error_message(signed)
    assert get_arc_weights(read_graph(signed, weight=None)) == {(1, 2): 1, (2, 3): 1}
    assert "weight=None" in get_error_message("% sym dynamic\n1 2 +1 5\n1 2 -1 9\n")


def test_networkx_edge_and_adjacency_lists():
    G = nx.les_miserables_graph()
    for lines in (nx.generate_edgelist(G), nx.generate_edgelist(G, data=["weight"])):
        assert get_arc_weights(read_graph("\n".join(lines))) == get_arc_weights(G)
    assert (
        get_arc_weights(read_graph("\n".join(nx.generate_adjlist(G)), "g.adjlist")).keys()
        == get_arc_weights(G).keys()
    )
    assert len(read_graph("\n".join(nx.generate_edgelist(nx.grid_2d_graph(3, 3))))) == 9


@pytest.mark.parametrize(
    ("text", "fragments"),
    [
        ("", ["no data"]),
        ("version https://git-lfs.example/v1\noid sha256:4d\nsize 12\n", ["git lfs pull"]),
        ("from,to\n", ["line 1", "no data"]),
        ("1 2\n2 3\n3\n4 5\n", ["line 3", "format='adjlist'"]),
        ("# c\n\na b 1\nb c x\n", ["line 4", "'x'", "weight=None"]),
        ("a b 1\nb c nan\n", ["line 2", "weight=None"]),
        ("u,v,weight\na,b,1\nb,c,\n", ["line 3", "empty"]),
        ("from,to\na,b\n,c\n", ["line 3", "two endpoints"]),
        ("from,to\na,b\nb,c,d\nc,d\n", ["line 3", "3 cells"]),
        ("u;v;count\na;b;1.234\nb;c;5\n", ["line 2", "decimal="]),
        ("u,v,count,value\na,b,1,2\n", ["weight='count'"]),
        ("1 2 1082040961\n3 4 1082155839\n", ["times", "weight=None", "weight=3"]),
        ("from,to,probability\na,b,0.5\nb,a,1\na,a,0.35\n", ["line 2", "0.85", "normalize=True"]),
        ("Hero,Rival\nann,bo\nbo,cy\ncy,ann\nann,di\n", ["line 1", "header=True"]),
        ('u,v\na,b\nb,"c\nc,d\nd,e\n', ["line 3", "quote"]),
        (
            "userId,itemId,score\n1,1,5\n1,2,3\n2,1,4\n2,3,1\n",
            ["different kinds", "bipartite=True"],
        ),
        ("valid_from,valid_to,x\n2024-01-01,2024-02-01,a\n", ["dates", "fit"]),
        ("u1,home\nu1,cart\nu1,home\nu2,home\n", ["fit"]),
        ("a\nb\na\n", ["fit"]),
        ("a,b,a,c\nb,a,c,c\n", ["fit"]),
        ("a > b > c\nb > c\n", ["fit"]),
        ("user,time,page\n1,1,a\n1,2,b\n2,1,a\n", ["fit"]),
        ("user,page,timestamp\n1,1,100\n1,2,101\n2,1,102\n2,2,107\n", ["fit"]),
        ("7,2024-01-01,3\n7,2024-01-02,4\n", ["fit"]),
        ("session_id,state\n1,1\n1,2\n2,1\n", ["fit"]),
    ],
)
def test_errors_name_line_and_remedy(text, fragments):
    message = get_error_message(text)
    assert all(fragment in message for fragment in fragments), message


def test_options_resolve_ambiguities():
    assert get_arc_weights(read_graph("u;v;count\na;b;1.234\n", decimal=",")) == symmetrize(
        {("a", "b"): 1234}
    )
    assert get_arc_weights(read_graph("u;v;count\na;b;1.234\n", decimal=".")) == symmetrize(
        {("a", "b"): 1.234}
    )
    ambiguous_header = "Hero,Rival\nann,bo\nbo,cy\ncy,ann\nann,di\n"
    assert (
        len(read_graph(ambiguous_header, header=True)),
        len(read_graph(ambiguous_header, header=False)),
    ) == (4, 6)
    assert list(read_graph("year,actor,film\n1999,a,F\n", columns=("actor", "film"))) == ["a", "F"]
    assert list(read_graph("x a b\ny b c\n", columns=(2, 3))) == ["a", "b", "c"]
    assert list(read_graph("a:b\nb:c\n", delimiter=":")) == ["a", "b", "c"]
    assert read_graph("from,to,rate\na,b,3\n", continuous=True).graph["continuous"]


def test_read_record_is_json_serializable_and_described():
    chain = gw.Chain.read(
        make_named_file("from,to,probability\na,b,0.333\na,c,0.666\n", "dir/p.csv")
    )
    record = chain.attributes["read"]
    assert json.loads(json.dumps(record)) == record
    assert describe_reading(record) == [
        "Read p.csv as an edge list.",
        "Directed, because the columns are named 'from' and 'to'.",
        "The weights are from 'probability'.",
        "Rows were rescaled to sum to 1, by at most 0.1%.",
        "2 states have no way out, and are absorbing.",
    ]


def test_similar_labels_are_noted():
    assert "'Home', 'home'" in get_notes(read_graph("from,to\nHome,cart\ncart,home\n"))


@pytest.mark.parametrize(
    "options",
    [
        {"directed": "yes"},
        {"weight": 1.5},
        {"format": "nope"},
        {"decimal": ";"},
        {"delimiter": "::"},
        {"columns": "ab"},
        {"lines": (3, 1)},
        {"states": 3},
        {"encoding": "nope"},
    ],
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(gw.InputError, match=next(iter(options))):
        gw.read(make_named_file("a b\n", "g.txt"), **options)
