"""Conversion of matplotlib figures to inline SVG, whose text the browser draws in its own fonts."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree import ElementTree

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.figure import Figure

from graphwalks.plot.figures import render_figure_bytes
from graphwalks.report.page.coloring import Legend

_IMAGE_DPI = 160
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"


class Chart(NamedTuple):
    caption: str
    svg: Markup
    legend: Legend


@contextmanager
def suppress_glyph_warnings() -> Iterator[None]:
    """Silence matplotlib's font warnings: it only measures the text, which the browser draws."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def render_inline_svg(figure: Figure, id_prefix: str) -> Markup:
    """Return `figure` as an ``svg`` element whose ids start with `id_prefix`."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        root = ElementTree.fromstring(render_figure_bytes(figure, "svg", _IMAGE_DPI))
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        # A style element would apply to the whole page.
        element[:] = [child for child in element if not child.tag.endswith(("style", "metadata"))]
        if (reference := element.attrib.pop(_XLINK_HREF, None)) is not None:
            element.set("href", reference.replace("#", f"#{id_prefix}", 1))
        if "id" in element.attrib:
            element.set("id", id_prefix + element.attrib["id"])
        if "clip-path" in element.attrib:
            element.set("clip-path", element.attrib["clip-path"].replace("#", f"#{id_prefix}"))
    del root.attrib["width"], root.attrib["height"]
    return Markup(ElementTree.tostring(root, encoding="unicode"))
