import shutil
import subprocess

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.plot import to_tikz
from graphwalks.plot.tikz import escape_latex


@pytest.mark.parametrize(
    ("text", "mathtext", "expected"),
    [
        (r"\input{x}", False, r"\textbackslash{}input\{x\}"),
        ("$S_0$ 5%\n[a]", False, r"\$S\_0\$ 5\%\\{[}a]"),
        (r"$S_0$ a_b \$5", True, r"$S_0$ a\_b \$5"),
        ("$5 λ", True, r"\$5 $\lambda$"),
    ],
)
def test_text_is_escaped(text, mathtext, expected):
    assert escape_latex(text, mathtext) == expected


def test_source_has_every_node_edge_and_label():
    source = to_tikz([[2 / 3, 1 / 3], [0, 1]], number_format="fraction")
    assert source.count(r"\draw[->") == 3 and "{2/3}" in source and "{1/3}" in source
    assert source.count("name=s") == 2 and r"\node[absorbing, fill" in source


def test_large_chain_raises():
    with pytest.raises(gw.TooLargeError, match="PDF"):
        to_tikz(nx.path_graph(400))


def test_document_compiles(tmp_path):
    if not shutil.which("kpsewhich") or subprocess.run(["kpsewhich", "tikz.sty"]).returncode:
        pytest.skip("needs LaTeX with TikZ")
    G = nx.cycle_graph([r"\undefined{", "50% & #1", "a_b^^5c~", "Σ"], nx.DiGraph)
    G.add_edge("Σ", "end")
    (tmp_path / "chain.tex").write_text(to_tikz(G, standalone=True), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "chain.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120).stdout
    assert b"Output written on chain.pdf (1 page" in log
