import sys
from types import SimpleNamespace

import networkx as nx

import graphwalks as gw


def test_progress_bars_of_notebook_cell_share_one_output(monkeypatch, capsys):
    shell, display_calls = SimpleNamespace(kernel=None, execution_count=-1), []
    display = SimpleNamespace(display=lambda content, **options: display_calls.append(options))
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    for shell.execution_count in -1, -1, -2:
        gw.cover_time(nx.path_graph(5), start=0, trials=100, progress=True)
    assert sum(not options["update"] for options in display_calls) == 2 < len(display_calls)
    assert len({options["display_id"] for options in display_calls}) == 2
    assert capsys.readouterr().err == ""
