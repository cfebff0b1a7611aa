import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.plot.diagram.graphviz import LayoutError, LayoutRequest, build_request, run_graphviz
from tests.plot.helpers import (
    get_texts,
)


def test_graphviz_timeout_or_failure_raises_without_output(capfd):
    with pytest.raises(LayoutError, match="no layout in"):
        run_graphviz(
            [build_request("neato", [f"{k} -> {k // 2}" for k in range(3_000)])], timeout=0.2
        )
    with pytest.raises(LayoutError, match="Graphviz failed"):
        run_graphviz([LayoutRequest("dot", "digraph {")])
    assert capfd.readouterr() == ("", "")


def test_graphviz_child_ignores_cwd_and_pythonpath(tmp_path, monkeypatch):
    for name in "json", "random":
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert len(get_texts(gw.plot_chain(nx.petersen_graph()), "name")) == 10


@pytest.mark.parametrize("program", [None, "no such interpreter"])
def test_missing_interpreter_raises_layout_error(program, monkeypatch):
    monkeypatch.setattr("sys.executable", program)
    with pytest.raises(LayoutError, match="pass pos="):
        gw.plot_chain(nx.petersen_graph())
