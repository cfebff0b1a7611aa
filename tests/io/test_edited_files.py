"""An edit to a written file takes precedence over its metadata, and `write` never loses one."""

import enum
import os

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.io.helpers import get_arc_weights, get_error_message, read_graph
from tests.io.test_writing import write_to_buffer


def write_and_edit(G, extension, old, new):
    text = write_to_buffer(G, extension).read().decode()
    assert old in text
    return text.replace(old, new, 1)


def read_edited(G, extension, old, new):
    return read_graph(write_and_edit(G, extension, old, new), f"g.{extension}")


def get_contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize("domain", ["edge", "node", "graph"])
@pytest.mark.parametrize(
    ("extension", "value", "old", "new", "expected"),
    [
        ("dot", 3, 'cost="3"', 'cost="30"', {"cost": 30}),
        ("dot", 3, 'cost="3"', 'cost="2.5"', {"cost": 2.5}),
        ("dot", 3, 'cost="3"', 'cost="high"', {"cost": "high"}),
        ("dot", True, 'cost="True"', "cost=false", {"cost": False}),
        ("dot", 3, 'cost="3"', "", {}),
        ("gml", True, "cost 1", "cost 0", {"cost": False}),
        ("gml", True, "cost 1", "cost 7", {"cost": 7}),
        ("gml", True, "cost 1", "", {}),
        ("json", (1, "b"), '[1, "b"]', "[2, 3, 4]", {"cost": (2, 3, 4)}),
        ("json", (1, "b"), '[1, "b"]', "5", {"cost": 5}),
        ("json", {7: (1,)}, '{"7": [1]}', '{"7": [2]}', {"cost": {7: (2,)}}),
    ],
)
def test_edited_attribute_overrides_metadata(domain, extension, value, old, new, expected):
    def get_attributes(G):
        return {"edge": G["a"]["b"], "node": G.nodes["a"], "graph": G.graph}[domain]

    G = nx.DiGraph([("a", "b")])
    get_attributes(G)["cost"] = value
    actual = get_attributes(read_edited(G, extension, old, new))
    assert repr({key: actual[key] for key in actual if key == "cost"}) == repr(expected)


@pytest.mark.parametrize("extension", ["dot", "gml", "json", "csv"])
def test_attribute_that_was_never_visible_is_restored(extension):
    data = {"level": enum.IntEnum("Level", "LOW").LOW, "cell": (np.int64(1), 2), "weight": 1}
    assert gw.read(write_to_buffer(nx.Graph([(0, 1, data)]), extension))[0][1] == data


def test_edited_boolean_in_csv():
    G = read_edited(nx.DiGraph([("a", "b", {"toll": True})]), "csv", "True", "False")
    assert G["a"]["b"]["toll"] is False


def test_edited_pajek_label_and_coordinates():
    G = nx.path_graph([(0, 0), "a", frozenset("xy")])
    G.nodes["a"].update(club="red", x=1.0)
    actual = read_edited(G, "net", '2 "a"', '2 "z" 0.25 0.5')
    assert list(actual) == [(0, 0), "z", frozenset("xy")]
    assert actual.nodes["z"] == {"club": "red", "x": 0.25, "y": 0.5}
    text = str(frozenset("xy"))
    reordered = text.translate(str.maketrans("xy", "yx"))
    assert list(read_edited(G, "net", text, reordered)) == list(G)
    added = read_edited(G, "net", "*Vertices 3", '*Vertices 4\n4 "new"')
    assert list(added) == [*G, "new"]


def test_moved_gexf_node():
    G = nx.Graph([("a", "b")])
    G.nodes["a"]["pos"] = (0.5, 2.0)
    assert read_edited(G, "gexf", 'x="0.5"', 'x="9"').nodes["a"] == {"pos": (9, 2)}


def test_edited_tra_file():
    G = nx.DiGraph([("a", "b")], continuous=True)
    assert not gw.Chain(read_edited(G, "tra", "ctmc", "dtmc")).continuous
    G = nx.DiGraph([("a", "b")])
    actual = read_edited(G, "tra", "1 1 1.0", "1 1 0.75\n1 2 0.25\n2 0 1")
    assert get_arc_weights(actual) == {("a", "b"): 1, ("b", "b"): 0.75, ("b", 2): 0.25, (2, "a"): 1}


def test_removed_numbered_state_is_rejected():
    G = nx.DiGraph([("a", "b")])
    G.add_node("c")
    assert "delete the comments" in get_error_message(write_and_edit(G, "mtx", "3 3 1", "2 2 1"))


def test_dot_text_is_not_searched_for_a_charset():
    G = nx.Graph([("é", "b")])
    G.nodes["b"]["mime"] = "text/html; charset=ISO-8859-1"
    assert list(gw.read(write_to_buffer(G, "dot")).nodes(data=True)) == list(G.nodes(data=True))
    latin_1 = 'graph { charset="latin1"; "é" -- b }'.encode("latin-1")
    assert list(read_graph(latin_1, encoding="cp1252")) == ["é", "b"]


@pytest.mark.parametrize("name", ["m.tra", "m.tra.gz"])
def test_edited_labels_are_read_and_backed_up(tmp_path, name):
    G, model, labels = (
        nx.DiGraph([(0, 1)], labels={"all done": [1]}),
        tmp_path / name,
        tmp_path / "m.lab",
    )
    gw.write(nx.DiGraph([("a", "b")], labels={"other": ["a"]}), model)
    edits = []
    for label in ("first", "second"):
        gw.write(G, model)
        edits.append(labels.read_text().replace("init", f"init {label}"))
        labels.write_text(edits[-1])
        assert gw.read(model).graph["labels"] == {"all done": [1], label: [0]}
    gw.write(G, model)
    backups = {path.name: path.read_text() for path in tmp_path.glob("*.bak*")}
    assert backups == {"m.lab.bak": edits[0], "m.lab.bak.2": edits[1]}


def test_annotated_ncol_sidecar_is_backed_up(tmp_path):
    for node_count in (2, 3):
        gw.write(nx.path_graph(node_count), tmp_path / "g.ncol")
    sidecar = tmp_path / "g.graphwalks"
    sidecar.write_text(edited := sidecar.read_text() + "# A remark.\n")
    gw.write(nx.path_graph(4), tmp_path / "g.ncol")
    assert [path.read_text() for path in tmp_path.glob("*.bak*")] == [edited]


@pytest.mark.parametrize(("name", "sidecar"), [("m.tra", "m.lab"), ("m.ncol", "m.graphwalks")])
class TestTwoFileWrite:
    def test_directory_named_like_sidecar(self, tmp_path, name, sidecar):
        (tmp_path / name).write_text("before")
        (tmp_path / sidecar).mkdir()
        with pytest.raises(gw.InputError, match=sidecar):
            gw.write(nx.path_graph(3), tmp_path / name)
        assert get_contents(tmp_path) == {name: b"before"}

    @pytest.mark.parametrize("failing_call", [1, 2, 3])  # The backup, the sidecar, the main file.
    def test_failed_rename_is_rolled_back(self, tmp_path, monkeypatch, name, sidecar, failing_call):
        for file_name in (name, sidecar):
            (tmp_path / file_name).write_text("before")
        calls, replace = [], os.replace

        def replace_or_fail(*paths):
            calls.append(paths)
            if len(calls) == failing_call:
                raise OSError(28, "No space left on device")
            replace(*paths)

        monkeypatch.setattr(os, "replace", replace_or_fail)
        with pytest.raises(gw.InputError, match="No space"):
            gw.write(nx.path_graph(3), tmp_path / name)
        assert get_contents(tmp_path) == {name: b"before", sidecar: b"before"}
