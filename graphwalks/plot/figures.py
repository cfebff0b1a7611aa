"""Creation and sizing of axes, and figure output."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.gridspec import SubplotSpec
from matplotlib.transforms import Bbox
lazy import matplotlib.pyplot as plt

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.io.atomic_write import replace_file

# Dates are omitted to make the output reproducible.
_METADATA_BY_FORMAT: Mapping[str, dict[str, None]] = frozendict(
    png={}, svg={"Date": None}, pdf={"CreationDate": None}
)
_OUTWARD_SIGNS = np.array([[-1], [1]])
# Print resolution, and a size that image viewers can open.
_PNG_DPI, _MAX_SIDE_PIXELS = 200, 6_000
_TICK_LABEL_WIDTH_POINTS = 10  # Width that axes gain when their tick labels are removed.
_SUBPLOT_GAP_POINTS = 12  # Free height between a subplot and the title of the one below.


class AutoSizeAxes(Axes):
    """Marker class for the only axes of a figure that is resized to fit its diagram."""


def check_axes(ax: object) -> None:
    """Raise InputError unless `ax` is None or a single Axes."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"must be one matplotlib Axes, not {type(ax).__name__}", argument="ax")


def get_or_create_axes(ax: Axes | None, size: Iterable[float] = (6.4, 3.8)) -> Axes:
    """Return `ax`, or if it is None the axes of a new pyplot figure of `size` inches."""
    check_axes(ax)
    if ax is not None:
        return ax
    return plt.figure(figsize=tuple(size), layout="constrained").add_subplot()


def get_available_size(ax: Axes) -> np.ndarray:
    """Return the width and height, in points, available on `ax` for a diagram and its caption."""
    root, spec = ax.get_figure(root=True), ax.get_subplotspec()
    figure_size = np.array(ax.figure.bbox.size) * 72 / ax.figure.dpi
    assert isinstance(root, Figure)
    engine = root.get_layout_engine()
    if spec is None or engine is None or spec.get_topmost_subplotspec() != spec:
        gap = 0 if spec is None else _SUBPLOT_GAP_POINTS
        return ax.get_position(original=True).size * figure_size + (0, gap)
    row_count, column_count = spec.get_gridspec().get_geometry()
    width_ratios = np.array(spec.get_gridspec().get_width_ratios())
    height_ratios = np.array(spec.get_gridspec().get_height_ratios())
    fraction = (
        width_ratios[spec.colspan].sum() / width_ratios.sum(),
        height_ratios[spec.rowspan].sum() / height_ratios.sum(),
    )
    # The layout engine expands the axes to their grid cell, minus padding and title.
    has_title = row_count * column_count > 1 or bool(ax.get_title())
    available_size = figure_size * fraction - (8, 24 if has_title else 8)
    # The tick labels and legend of another chart in the figure reduce every column's width.
    if any(other.lines or other.containers for other in ax.figure.axes if other is not ax):
        engine.execute(root)
        available_size[0] = min(
            available_size[0],
            ax.get_position(original=True).width * figure_size[0] + _TICK_LABEL_WIDTH_POINTS,
        )
    return available_size


def reserve_space_below(ax: Axes, height_points: float) -> None:
    """Raise the bottom of a subplot to fit a caption, unless the figure has a layout engine."""
    root, position = ax.get_figure(root=True), ax.get_position(original=True)
    if isinstance(root, Figure) and root.get_layout_engine() is None and ax.get_subplotspec():
        fraction = (
            max(height_points - _SUBPLOT_GAP_POINTS, 0) * ax.figure.dpi / 72 / ax.figure.bbox.height
        )
        ax.set_position(
            Bbox([(position.x0, position.y0 + min(fraction, position.height / 2)), position.p1])
        )
        ax.set_in_layout(True)


def shrink_to_cell(ax: Axes) -> Axes:
    """Shrink a subplot whose labels or legend extend beyond its grid cell, and return it.

    Figures with a layout engine and manually positioned axes are not changed. Setting a layout
    engine on the user's figure instead would move all its other axes.
    """
    root, spec = ax.get_figure(root=True), ax.get_subplotspec()
    if spec is None or not isinstance(root, Figure) or root.get_layout_engine() is not None:
        return ax
    cell_bounds = _get_cell_bounds(spec.get_topmost_subplotspec(), ax.figure)
    # Iterate, because axes with a fixed aspect ratio shrink less than their position box.
    for _ in range(4):
        tight_bbox = ax.get_tightbbox()
        assert tight_bbox is not None
        excess = (
            tight_bbox.transformed(ax.figure.transSubfigure.inverted()).get_points() - cell_bounds
        ) * _OUTWARD_SIGNS
        position = ax.get_position(original=True)
        if excess.max() <= 1e-3:
            break
        ax.set_position(
            Bbox(
                position.get_points()
                - _OUTWARD_SIGNS * excess.clip(0, 0.3 * np.array(position.size))
            )
        )
        ax.set_in_layout(True)
    return ax


def _get_cell_bounds(spec: SubplotSpec, figure: FigureBase) -> np.ndarray:
    """Return the corners of a subplot's grid cell, including the gaps to its left and below it."""
    bottoms, tops, lefts, rights = spec.get_gridspec().get_grid_positions(figure)  # type: ignore[arg-type]
    rows, columns = spec.rowspan, spec.colspan
    bounds = np.array([(0.005, 0.005), (0.995, 0.995)])
    column_gaps, row_gaps = (lefts[1:] - rights[:-1]), (bottoms[:-1] - tops[1:])
    if not spec.is_first_col():
        bounds[0, 0] = lefts[columns[0]] - column_gaps[0]
    if not spec.is_last_row():
        bounds[0, 1] = bottoms[rows[-1]] - row_gaps[0]
    if not spec.is_last_col():
        bounds[1, 0] = rights[columns[-1]] + 0.3 * column_gaps[0]
    if not spec.is_first_row():
        bounds[1, 1] = tops[rows[0]] + 0.3 * row_gaps[0]
    return bounds


def save_figure(figure: Axes | FigureBase, path: str | os.PathLike[str]) -> None:
    """Write a figure as PNG, SVG or PDF.

    The output is reproducible byte for byte, and the write is atomic: on failure, an existing file
    is unchanged.

    Parameters
    ----------
    figure
        A figure, or any of its axes.
    path
        The output file; its extension selects the format.

    Raises
    ------
    InputError
        For any other extension, or a path that cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> from graphwalks.plot import chain_figure, save_figure
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save_figure(chain_figure(nx.path_graph(3)), f"{directory}/chain.svg")
    """
    if not isinstance(figure, Axes | FigureBase):
        raise InputError(f"save_figure needs an Axes or a Figure, not {type(figure).__name__}")
    file_format = get_figure_format(path)
    root = figure.get_figure(root=True)
    assert isinstance(root, Figure)
    dpi = mpl.rcParams["savefig.dpi"]
    if dpi == "figure":
        dpi = min(max(_PNG_DPI, root.dpi), _MAX_SIDE_PIXELS / max(root.get_size_inches()))
    write_output(path, render_figure_bytes(root, file_format, dpi))


def write_output(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` atomically, or raise `InputError`."""
    try:
        replace_file(path, data)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot write {os.fspath(path)!r}: {reason}") from None


def render_figure_bytes(figure: Figure, file_format: str, dpi: float) -> bytes:
    """Return the content of a PNG, SVG or PDF file, without timestamps or random ids."""
    buffer = io.BytesIO()
    # Without a salt, the ids in an SVG file are random.
    with mpl.rc_context({"svg.hashsalt": "graphwalks"}):
        figure.savefig(
            buffer, format=file_format, dpi=dpi, metadata=_METADATA_BY_FORMAT[file_format]
        )
    return buffer.getvalue()


def get_figure_format(path: str | os.PathLike[str]) -> str:
    """Return the figure format that the extension of `path` selects.

    Parameters
    ----------
    path
        The output file.

    Returns
    -------
    str
        ``"png"``, ``"svg"`` or ``"pdf"``.
    """
    file_format = Path(path).suffix.lower()[1:] if isinstance(path, str | os.PathLike) else ""
    if file_format not in _METADATA_BY_FORMAT:
        raise InputError(
            f"the file name of a figure must end in .png, .svg or .pdf, "
            f"not {format_value(str(path))}"
        )
    return file_format
