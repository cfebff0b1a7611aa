"""The styled transition diagram as TikZ source."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from matplotlib.cbook import is_math_text
from matplotlib.colors import Normalize, to_hex

from graphwalks.core.chain import ChainLike
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.plot.chain_options import ChainOptions, StyledChain
from graphwalks.plot.diagram.artists import compute_edge_colors, get_label_background
from graphwalks.plot.diagram.geometry import compute_norms, get_corner_radius
from graphwalks.plot.diagram.legend import list_legend_entries
from graphwalks.plot.diagram.model import LABEL_FONT_SIZE, RING_GAP_POINTS, Diagram, NodeKind
from graphwalks.plot.diagram.node_style import LegendEntry, NodeStyle
from graphwalks.plot.diagram.scene import Scene, build_best_scene
from graphwalks.plot.style import Theme, get_theme
from graphwalks.plot.text import format_number, measure_texts

type _Point = np.ndarray | tuple[float, float]

_CURVE_TOLERANCE_POINTS = 0.6
_MIN_CAPTION_WIDTH_POINTS, _LEGEND_ROW_POINTS = 230.0, 14.0
_COLORBAR_SWATCH_COUNT = 5
_STYLES = r"""x=1pt, y=1pt, >=stealth,
  state/.style={draw, line width=1pt, inner sep=0pt, align=center,
    font=\fontsize{10}{12}\selectfont},
  recurrent/.style={state},
  transient/.style={state, densely dashed},
  absorbing/.style={state, line width=0.7pt, double, double distance=1.5pt},
  note/.style={inner sep=0.8pt, align=center, font=\fontsize{8}{9.6}\selectfont}"""
_ESCAPES = frozendict(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "…": r"\ldots{}",
        # Braces prevent ligatures, optional arguments and babel shorthands.
        "-": "{-}",
        "'": "{'}",
        "[": "{[}",
        "*": "{*}",
        "−": "$-$",
        "∞": r"$\infty$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "→": r"$\to$",
    }
)
# The Greek letters that LaTeX has a math command for; pdfLaTeX cannot typeset them as text.
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def to_tikz(G: ChainLike, *, standalone: bool = False, **options: Any) -> str:
    r"""Return the diagram of `plot_chain` as a ``tikzpicture``.

    It needs only ``\usepackage{tikz}``, and uses the fonts of the document. Names are escaped; with
    ``mathtext=True``, the parts between dollar signs are LaTeX formulas.

    Parameters
    ----------
    G
        The graph or chain.
    standalone
        Whether to return a complete document instead.
    **options
        Keyword arguments of `plot_chain`, except ``ax``.

    Returns
    -------
    str
        The LaTeX source. Its nodes are ``s0``, ``s1``, ... in the order of the states drawn.

    Raises
    ------
    TooLargeError
        If `plot_chain` would draw dots.

    Examples
    --------
    >>> from graphwalks.plot import to_tikz
    >>> print(to_tikz([[2 / 3, 1 / 3], [1, 0]], number_format="fraction"))
    \begin{tikzpicture}[...
      \node[note...] at (...) {2/3};
    ...
    \end{tikzpicture}
    """
    styled_chain, theme = StyledChain(G, ChainOptions(**options)), get_theme(None)
    view = next(styled_chain.builder.iter_views())
    if not view.show_names:
        raise TooLargeError(
            f"a TikZ diagram names every state, and {len(view.states):,} states with "
            f"{len(view.edges):,} edges are too many",
            suggest_function("plot_chain", "save the figure of {} as PDF"),
        )
    diagram, style = styled_chain.build_diagram(view, theme)
    scene = build_best_scene(diagram, None)
    diagram.has_boxes = bool(scene.boxes)
    writer = _TikzWriter(diagram, scene, style, theme)
    statements = [
        *writer.format_boxes(),
        *writer.format_edges(),
        *writer.format_nodes(),
        *writer.format_edge_labels(),
        *writer.format_legend(styled_chain.options.legend),
    ]
    definitions = [
        rf"\definecolor{{{name}}}{{HTML}}{{{code}}}" for code, name in writer.colors.items()
    ]
    body = "".join(f"  {line}\n" for line in [*definitions, *statements])
    picture = f"\\begin{{tikzpicture}}[{_STYLES}]\n{body}\\end{{tikzpicture}}\n"
    return _wrap_in_document(picture) if standalone else picture


def escape_latex(text: str, mathtext: bool = False) -> str:
    """Return LaTeX that typesets `text`; with `mathtext`, its ``$...$`` parts are formulas."""
    lines = []
    for line in text.split("\n"):
        parts = [line]
        if mathtext:
            parts = re.split(r"(?<!\\)\$", line) if is_math_text(line) else parts
            parts[::2] = [part.replace(r"\$", "$") for part in parts[::2]]
        parts[::2] = ["".join(map(_escape_character, part)) for part in parts[::2]]
        parts[1::2] = [re.sub(r"(?<!\\)([%#&])", r"\\\1", part) for part in parts[1::2]]
        lines.append("$".join(parts))
    return r"\\".join(lines)


def _escape_character(character: str) -> str:
    if character in _GREEK_LETTERS:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if character.isupper() else name.lower()}$"
    return _ESCAPES.get(character, character)


def _wrap_in_document(picture: str) -> str:
    """Return a document whose page fits `picture`, without the optional ``standalone`` class."""
    return rf"""\documentclass{{article}}
\usepackage{{tikz}}
\begin{{document}}
\setbox0=\hbox{{%
{picture.rstrip()}}}
\hoffset=\dimexpr 6pt-1in \voffset=\hoffset
\ifdefined\pdfpagewidth\else \let\pdfpagewidth\pagewidth \let\pdfpageheight\pageheight \fi
\pdfpagewidth=\dimexpr\wd0+12pt \pdfpageheight=\dimexpr\ht0+\dp0+12pt
\shipout\box0
\end{{document}}
"""


class _TikzWriter:
    """Formats the parts of a scene, and collects the colors that they use."""

    def __init__(self, diagram: Diagram, scene: Scene, style: NodeStyle, theme: Theme) -> None:
        self.diagram, self.scene, self.style, self.theme = diagram, scene, style, theme
        self.colors: dict[str, str] = {}

    def format_boxes(self) -> Iterator[str]:
        diagram = self.diagram
        for group, (center, half_size, title_position) in self.scene.boxes.items():
            border, fill = self.style.get_box_colors(group, self.theme)
            settings = f"{self._format_colors(draw=border, fill=fill)}, rounded corners=8pt"
            if diagram.kinds[np.argmax(diagram.groups == group)] == NodeKind.TRANSIENT:
                settings += ", dashed"
            low, high = map(self._format_point, (center - half_size, center + half_size))
            yield rf"\draw[{settings}] {low} rectangle {high};"
            yield self._format_text_node("note", title_position, diagram.titles[group])

    def format_edges(self) -> Iterator[str]:
        diagram = self.diagram
        colors = compute_edge_colors(diagram, self.style, self.theme)
        for edge, curve in sorted(self.scene.curves.items()):
            path = self._format_point(curve[0]) + "".join(
                " .. controls {} and {} .. {}".format(*map(self._format_point, segment))
                for segment in _fit_bezier_segments(curve)
            )
            settings = ["->"] if diagram.directed else []
            settings += (
                self._format_colors(color=colors[edge]),
                f"line width={diagram.widths[edge]:.1f}pt",
            )
            comment = f"s{diagram.tails[edge]} to s{diagram.heads[edge]}"
            yield rf"\draw[{', '.join(settings)}] {path};  % {comment}"

    def format_nodes(self) -> Iterator[str]:
        diagram, style = self.diagram, self.style
        for node, name in enumerate(diagram.names or []):
            kind, fill = NodeKind(diagram.kinds[node]), style.fills[node]
            half_size = diagram.half_sizes[node] - RING_GAP_POINTS / 2 * (
                kind == NodeKind.ABSORBING
            )
            text_color = self.theme.get_text_color(fill)
            settings = [
                kind.name.lower(),
                self._format_colors(fill=fill, draw=style.outlines[node], text=text_color),
                "minimum width={:.1f}pt, minimum height={:.1f}pt".format(*2 * half_size),
                f"rounded corners={get_corner_radius(half_size) - 0.1:.1f}pt",
                f"name=s{node}",
            ]
            yield self._format_text_node(", ".join(settings), self.scene.points[node], name)

    def format_edge_labels(self) -> Iterator[str]:
        for edge, label in enumerate(self.diagram.labels or []):
            position = self.scene.label_positions[edge]
            fill = get_label_background(position, self.scene, self.style, self.theme)
            if label:
                yield self._format_text_node(
                    f"note, {self._format_colors(fill=fill)}", position, label
                )

    def format_legend(self, legend: bool) -> Iterator[str]:
        """Yield the legend in centered rows, with swatches for each colorbar, then the caption."""
        entries = list_legend_entries(self.diagram, self.style) if legend else []
        for mappable, label in self.style.colorbars:
            fractions = np.linspace(0, 1, _COLORBAR_SWATCH_COUNT)
            texts = list(map(format_number, cast(Normalize, mappable.norm).inverse(fractions)))
            texts[-1] += f" ({label})" if label else ""
            colors = mappable.cmap(fractions)[:, :3]
            entries += map(LegendEntry, texts, colors, colors, strict=True)
        (left, y), (right, _) = self.scene.bounds
        middle, width = (left + right) / 2, max(right - left, _MIN_CAPTION_WIDTH_POINTS)
        widths = measure_texts([entry.text for entry in entries], LABEL_FONT_SIZE)[:, 0] + 18
        rows = widths.cumsum() // width
        for row in np.unique(rows):
            x, y = middle - widths[rows == row].sum() / 2 + 8, y - _LEGEND_ROW_POINTS
            for index in np.flatnonzero(rows == row):
                text, fill, outline, kind = entries[index]
                settings = "state" if kind is None else NodeKind(kind).name.lower()
                settings += (
                    f", circle, minimum size=8pt, {self._format_colors(fill=fill, draw=outline)}"
                )
                yield self._format_text_node(settings, (x, y + 5), "")
                yield self._format_text_node("note, right", (x + 7, y + 5), text)
                x += widths[index]
        if self.diagram.notes:
            settings = f"note, below, text width={width:.0f}pt, align=flush center"
            yield self._format_text_node(settings, (middle, y - 3), " ".join(self.diagram.notes))

    def _format_text_node(self, settings: str, position: _Point, text: str) -> str:
        source = escape_latex(text, self.diagram.mathtext)
        return rf"\node[{settings}] at {self._format_point(position)} {{{source}}};"

    def _format_colors(self, **colors: np.ndarray) -> str:
        return ", ".join(f"{key}={self._name_color(color)}" for key, color in colors.items())

    def _name_color(self, color: np.ndarray) -> str:
        code = to_hex(tuple(np.clip(color, 0, 1)))[1:].upper()
        return self.colors.setdefault(code, f"gw{len(self.colors)}")

    def _format_point(self, point: _Point) -> str:
        """Format `point` relative to the lower left corner, since TeX's lengths are bounded."""
        return "({:.1f}, {:.1f})".format(*(point - self.scene.bounds[0]))


def _fit_bezier_segments(curve: np.ndarray) -> Iterator[np.ndarray]:
    """Yield two control points and the endpoint of each cubic that approximates part of `curve`."""
    t = np.linspace(0, 1, len(curve))[:, None]
    basis = 3 * t * (1 - t) * np.hstack([1 - t, t])
    chord = curve[0] + t * (curve[-1] - curve[0])
    offsets = np.linalg.lstsq(basis, curve - chord)[0]
    if compute_norms(chord + basis @ offsets - curve).max() <= _CURVE_TOLERANCE_POINTS:
        thirds = curve[0] + np.outer([1 / 3, 2 / 3], curve[-1] - curve[0])
        yield np.vstack([thirds + offsets, curve[-1]])
    else:
        yield from _fit_bezier_segments(curve[: len(curve) // 2 + 1])
        yield from _fit_bezier_segments(curve[len(curve) // 2 :])
