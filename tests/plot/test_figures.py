import re

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.plot import chain_figure, save_figure
from tests.plot.helpers import make_ruin_chain


@pytest.mark.parametrize(
    ("name", "magic"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_extension_selects_format(tmp_path, name, magic):
    save_figure(chain_figure(make_ruin_chain(3)).axes[0], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("name", "message"), [("a.jpg", r"\.png"), ("a", r"\.png"), ("no/a.png", "cannot write")]
)
def test_invalid_path_raises_and_writes_nothing(tmp_path, name, message):
    with pytest.raises(gw.InputError, match=message):
        save_figure(chain_figure(make_ruin_chain(3)), tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("file_format", ["png", "svg", "pdf"])
def test_saved_bytes_are_reproducible(tmp_path, file_format):
    first, second = tmp_path / f"a.{file_format}", tmp_path / f"b.{file_format}"
    for G, color in (make_ruin_chain(3), None), (nx.grid_2d_graph(12, 12), "stationary"):
        for path in first, second:
            save_figure(chain_figure(G, color=color), path)
        assert first.read_bytes() == second.read_bytes()


def test_svg_ids_are_unique_and_references_resolve(tmp_path):
    save_figure(gw.plot_chain(nx.grid_2d_graph(12, 12), color="stationary"), tmp_path / "a.svg")
    text = (tmp_path / "a.svg").read_text()
    ids = re.findall(r' id="([^"]+)"', text)
    assert len(ids) == len(set(ids))
    assert set(ids) >= set(re.findall(r'(?:url\(|href=")#([^")]+)', text)) != set()


def test_failed_save_preserves_existing_file(tmp_path):
    path = tmp_path / "a.svg"
    path.write_text("original")
    figure = chain_figure(make_ruin_chain(3))
    figure.set_layout_engine("none")
    figure.text(0, 0, r"$\nothing$")
    with pytest.raises(ValueError, match="nothing"):
        save_figure(figure, path)
    assert path.read_text() == "original" and list(tmp_path.iterdir()) == [path]
