"""`read` and `read_chain`: the entry points for reading graphs and chains from files."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.conversion.graphs import convert_graph_to_arcs, suppress_garbage_collection
from graphwalks.core.errors import InputError, MessageFormatter, Remedy
from graphwalks.core.node_names import NODE_NAMES_KEY, find_node_names
from graphwalks.core.snapshot import Snapshot
from graphwalks.io import metadata
from graphwalks.io.attribute_merge import merge_attributes
from graphwalks.io.edge_arrays import EdgeArrays
from graphwalks.io.read_context import ReadContext
from graphwalks.io.registry import FORMAT_SPECIFIC_OPTIONS, FORMATS, detect_format
from graphwalks.io.source import File, load_source


def read(
    path: File,
    *,
    directed: bool | None = None,
    weight: str | int | None = "auto",
    transpose: bool = False,
    format: str | None = None,
    normalize: bool = False,
    continuous: bool | None = None,
    bipartite: bool | None = None,
    header: bool | None = None,
    columns: Sequence[str | int] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    lines: Sequence[int] | None = None,
    skip_incomplete: bool | None = None,
    states: Sequence[Hashable] | None = None,
    sheet: str | None = None,
    member: str | None = None,
    labels: File | None = None,
    encoding: str = "utf-8",
) -> nx.Graph:
    """Read a graph or a chain from a file.

    Most files need no options. An ambiguous file raises an error that names the option which
    resolves the ambiguity. ``G.graph["read"]`` records how the file was interpreted.

    Parameters
    ----------
    path
        A path or an open file, which may be compressed (gzip, bzip2, xz, zstd) or a zip or tar
        archive.
    directed
        Whether the graph is directed. By default this is declared by the file or inferred.
    weight
        The column (by name, or by number from 1) or attribute that becomes ``weight``. None reads
        no weights. By default it is an unnamed third column, or the one named weight, value, count,
        freq, probability or rate, or else the probabilities in the labels of the edges.
    transpose
        Reverse every edge: in a matrix, the columns are "from".
    format
        The name or usual extension of a format, such as "edgelist", "matrix" or "graphml". By
        default it is detected from the file's signature or extension.
    normalize
        Accept rows with any sum as weights where probabilities are expected.
    continuous
        Whether the weights are transition rates. Overrides the file's declaration.
    bipartite
        Whether the two endpoint columns, or the rows and columns of a matrix, are disjoint node
        sets, so that user 1 is not film 1. Nodes then get networkx's ``bipartite`` attribute.
    header
        Whether the first row of a table names its columns.
    columns
        The two columns of an edge list that hold the endpoints, by name or by number from 1.
    delimiter
        The character between cells; ``" "`` means any run of spaces and tabs.
    decimal
        The decimal mark, ``"."`` or ``","``.
    lines
        The first and last line of the table, in a file that has other content.
    skip_incomplete
        Skip the rows of an edge list in which an endpoint or the weight is empty.
    states
        Names for the columns of a matrix. If it has fewer rows, the last states are absorbing.
    sheet
        The sheet of a workbook that has several tables.
    member
        The file to read from an archive, or the variable to read from an .npz or .mat file.
    labels
        The ``.lab`` file of a PRISM or Storm model, if not next to the ``.tra`` file.
    encoding
        The encoding of the text.

    Returns
    -------
    networkx.Graph
        A `Graph` or `DiGraph`, or a multigraph where a format with attributes has parallel edges.

    Raises
    ------
    FileFormatError
        If the file is malformed or ambiguous.
    TooLargeError
        If it declares too many nodes, or exceeds the decompression limit.
    InputError
        If it cannot be opened, or an option is not valid.

    Examples
    --------
    >>> import io
    >>> G = gw.read(io.StringIO("from,to,count\\nsun,sun,3\\nsun,rain,1\\nrain,sun,2\\n"))
    >>> G["sun"]["rain"]["weight"], G.graph["read"]["directed"]
    (1.0, True)
    """
    options = locals().copy()
    return _read_graph_and_chain(options.pop("path"), options, as_graph=True)[0]


def read_chain(path: File, **options: Any) -> Snapshot:
    """Read a chain with the options of `read`, bypassing networkx where the format allows."""
    return read_chain_with_formatter(path, options, MessageFormatter())


def read_chain_with_formatter(
    path: File, options: Mapping[str, Any], formatter: MessageFormatter
) -> Snapshot:
    """Read a chain like `read_chain`, formatting option names in its notes with `formatter`."""
    return _read_graph_and_chain(path, dict(options), False, formatter)[1]


@suppress_garbage_collection()
@np.errstate(invalid="ignore", over="ignore")  # Row sums are computed before validation.
def _read_graph_and_chain(
    path: File, options: dict[str, Any], as_graph: bool, formatter: MessageFormatter | None = None
) -> tuple[Any, Snapshot]:
    """Return the parsed graph (a networkx graph if `as_graph`) and its chain.

    The chain and any networkx graph get the ``"read"`` attribute.
    """
    format_name, member = options.pop("format", None), options.pop("member", None)
    context = ReadContext(load_source(path, member), **options)
    key = detect_format(context, format_name)
    context.format = FORMATS[key].read_as or key
    _reject_unsupported_options(context, FORMATS[key].options)
    try:
        parsed = FORMATS[key].read(context)
        edge_arrays = (
            parsed
            if isinstance(parsed, EdgeArrays) and not metadata.requires_graph(context)
            else None
        )
        if as_graph or not edge_arrays:
            parsed = (
                parsed.to_graph(bool(context.weight_name))
                if isinstance(parsed, EdgeArrays)
                else parsed
            )
            parsed = metadata.restore_attributes(context, parsed)
        labels, arcs = (
            (edge_arrays.labels, edge_arrays.arcs)
            if edge_arrays
            else convert_graph_to_arcs(parsed, "weight")
        )
        directed = edge_arrays.directed if edge_arrays else parsed.is_directed()  # type: ignore[union-attr]
        chain = Snapshot(
            labels, arcs, directed, context.is_continuous(), _collect_graph_attributes(context)
        )
    except InputError as error:
        raise context.add_location(error) from None
    chain.attributes["read"] = _build_read_record(context, chain, formatter or MessageFormatter())
    if as_graph and isinstance(parsed, nx.Graph):
        parsed.graph.update(chain.attributes, **({"continuous": True} if chain.continuous else {}))
    elif isinstance(parsed, nx.Graph) and (names := find_node_names(parsed)):
        chain.attributes[NODE_NAMES_KEY] = names
    return parsed, chain


def _reject_unsupported_options(context: ReadContext, supported_options: Sequence[str]) -> None:
    """Raise if an option is set that the format would silently ignore."""
    workbook_options = () if context.source.is_workbook else ("sheet",)
    for option in (*FORMAT_SPECIFIC_OPTIONS, *workbook_options):
        if option not in supported_options and getattr(context, option) is not None:
            remedy = Remedy("leave out {}", {option: ...})
            raise context.make_error("an option does not apply to this kind of file", remedy)


def _collect_graph_attributes(context: ReadContext) -> dict[str, Any]:
    """Return the graph attributes, dropping reserved keys whose values have the wrong type."""
    attributes = context.attributes
    labels: Any = attributes.get("labels")
    is_dict_of_lists = isinstance(labels, dict) and all(
        isinstance(v, list) for v in labels.values()
    )
    if not (
        is_dict_of_lists
        and all(isinstance(state, Hashable) for v in labels.values() for state in v)
    ):
        attributes.pop("labels", None)
    for name, expected_type in (("rescaled", float), ("only_rows", list), ("only_columns", list)):
        if not isinstance(attributes.get(name), expected_type):
            attributes.pop(name, None)
    with metadata.wrap_metadata_errors(context):
        stored = metadata.decode_value(context.metadata.get("graph", {}))
        reserved = {key: stored.pop(key) for key in metadata.RESERVED_GRAPH_KEYS if key in stored}
        # A table's converter applies to its edges only.
        has_attributes = FORMATS[context.format].has_attributes
        merge_attributes(attributes, stored, context.convert_field if has_attributes else None)
    return reserved | attributes


def _build_read_record(
    context: ReadContext, chain: Snapshot, formatter: MessageFormatter
) -> dict[str, Any]:
    return {
        "file": context.source.name,
        "format": context.format,
        "directed": chain.directed,
        "direction_reason": context.direction_reason.format_with(formatter),
        "weight": context.weight_name,
        "continuous": chain.continuous,
        "rescaled": context.attributes.get("rescaled", 0.0),
        "dead_ends": int(np.count_nonzero(chain.weights.get_degrees() == 0)),
        "evidence": context.evidence,
        "notes": [f"{note.format_with(formatter)}." for note in context.notes],
    }
