"""The registry of file formats: readers, writers, extensions and format detection."""

import re
from collections.abc import Callable
from typing import NamedTuple

import networkx as nx

from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.io.edge_arrays import EdgeArrays
from graphwalks.io.formats import table
from graphwalks.io.formats.arrays import ARRAY_OPTIONS
from graphwalks.io.formats.dimacs import read_dimacs
from graphwalks.io.formats.dot import read_dot, write_dot
from graphwalks.io.formats.gexf import read_gexf, write_gexf
from graphwalks.io.formats.gml import read_gml, write_gml
from graphwalks.io.formats.graph6 import read_graph6
from graphwalks.io.formats.graphml import read_graphml, write_graphml
from graphwalks.io.formats.matlab import read_matlab
from graphwalks.io.formats.matrix_market import read_matrix_market, write_matrix_market
from graphwalks.io.formats.metis import read_metis
from graphwalks.io.formats.networkx_text import read_adjacency_list
from graphwalks.io.formats.node_link import read_json, write_node_link
from graphwalks.io.formats.numpy_arrays import read_npy, read_npz
from graphwalks.io.formats.pajek import read_pajek, write_pajek
from graphwalks.io.formats.prism import is_generated_label_file, read_tra, write_tra
from graphwalks.io.metadata import is_metadata_sidecar
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import Source
from graphwalks.io.write_context import WriteContext

type Writer = Callable[[WriteContext], str | bytes]


class FileFormat(NamedTuple):
    """A file format. `extensions` is space-separated, with the preferred extension first."""

    title: str
    read: Callable[[ReadContext], EdgeArrays | nx.Graph]
    write: Writer | None
    extensions: str
    signature: str | None = None
    """A regular expression that identifies the format from the start of a file."""
    options: tuple[str, ...] = ()
    """The supported subset of `FORMAT_SPECIFIC_OPTIONS`."""
    read_as: str | None = None
    """The format to read this one as; "table" infers an edge list or a matrix from the content."""
    has_attributes: bool = False
    """Whether nodes have visible attributes, such as names or coordinates."""
    is_generated_sidecar: Callable[[bytes, Source], bool] | None = None
    """Tests whether a sidecar file is the one that `write` produced with a given main file."""


_TABLE_OPTIONS = (
    "skip_incomplete",
    "header",
    "columns",
    "lines",
    "states",
    "decimal",
    "delimiter",
    "bipartite",
)
FORMAT_SPECIFIC_OPTIONS = (*_TABLE_OPTIONS, "labels")

_LEADING_COMMENTS = r"(?:\s|[#%][^\n]*+)*+"
_GML_SIGNATURE = rf"{_LEADING_COMMENTS}(?:(?:Creator|Version)\b[^\n]*+\s*+)*+graph\s*\["
_DOT_SIGNATURE = (
    r'(?:\s|(?://|#)[^\n]*+|(?>/\*.*?\*/))*+(?:strict\s+)?(?:di)?graph\s*(?:"[^"]*"|\w+)?\s*\{'
)
_PAJEK_SIGNATURE = rf"% graphwalks|{_LEADING_COMMENTS}\*(?:vertices|network)"
_DIMACS_SIGNATURE = r"(?:\s|c\b[^\n]*+)*+p +(?:edges?|col|sp|tw|max) +\d+ +\d+"
_TRA_SIGNATURE = r"\s*(?:[dc]tmc *[\n#]|# *Transitions *\()"
_XML_TAG_PREFIX = r"\s*(?=<).*?<(?:\w+:)?"
_NPZ_SIGNATURE = r"PK\x03\x04.{25,500}?\.npy"  # The name of the first member.
_NESTED_LISTS_SIGNATURE = r"\s*\[\s*\[\s*[-.0-9]"
_MTX_SIGNATURE = r"\s*%+MatrixMarket"


def _make_table_format(
    title: str, write: Writer | None, extensions: str, read_as: str | None = None
) -> FileFormat:
    return FileFormat(
        title, table.read_graph_table, write, extensions, None, _TABLE_OPTIONS, read_as
    )


FORMATS = {
    "npy": FileFormat("a NumPy array", read_npy, None, "npy", r"\x93NUMPY", ARRAY_OPTIONS),
    "npz": FileFormat("a NumPy archive", read_npz, None, "npz", _NPZ_SIGNATURE, ARRAY_OPTIONS),
    # Octave and Pajek write text to .mat files, so only the signature identifies this format.
    "mat": FileFormat("a MATLAB file", read_matlab, None, "", "MATLAB 5.0 MAT-file", ARRAY_OPTIONS),
    "graph6": FileFormat(
        "graph6 or sparse6",
        read_graph6,
        None,
        "g6 s6 graph6 sparse6",
        ">>(?:graph|sparse)6<<",
        ("lines",),
    ),
    "mtx": FileFormat(
        "Matrix Market",
        read_matrix_market,
        write_matrix_market,
        "mtx mm smat",
        _MTX_SIGNATURE,
        ("bipartite",),
    ),
    "graphml": FileFormat(
        "GraphML",
        read_graphml,
        write_graphml,
        "graphml graphmlz",
        f"{_XML_TAG_PREFIX}graphml",
        has_attributes=True,
    ),
    "gexf": FileFormat(
        "GEXF", read_gexf, write_gexf, "gexf", f"{_XML_TAG_PREFIX}gexf", has_attributes=True
    ),
    "json": FileFormat(
        "JSON",
        read_json,
        write_node_link,
        "json cyjs",
        r'\s*(?:\[\s*)?\{\s*"',
        has_attributes=True,
    ),
    "gml": FileFormat("GML", read_gml, write_gml, "gml", _GML_SIGNATURE, has_attributes=True),
    "dot": FileFormat("DOT", read_dot, write_dot, "dot gv", _DOT_SIGNATURE, has_attributes=True),
    "pajek": FileFormat(
        "Pajek", read_pajek, write_pajek, "net paj pajek", _PAJEK_SIGNATURE, has_attributes=True
    ),
    "dimacs": FileFormat("DIMACS", read_dimacs, None, "col clq dimacs gr max", _DIMACS_SIGNATURE),
    "tra": FileFormat(
        "a PRISM or Storm model",
        read_tra,
        write_tra,
        "tra pexp",
        _TRA_SIGNATURE,
        ("labels",),
        is_generated_sidecar=is_generated_label_file,
    ),
    "metis": FileFormat("METIS", read_metis, None, "graph metis mgraph"),
    "adjlist": FileFormat(
        "an adjacency list", read_adjacency_list, None, "adjlist", None, ("delimiter",)
    ),
    "edgelist": _make_table_format(
        "an edge list", table.write_edge_list, "edgelist edges el konect"
    ),
    "matrix": _make_table_format("a matrix", None, ""),
    "table": _make_table_format("a table", None, "xlsm"),
    "parquet": FileFormat(
        "Parquet", table.read_parquet, None, "parquet", r"PAR1\x15", _TABLE_OPTIONS, "table"
    ),
    "ncol": _make_table_format("NCOL", table.write_ncol, "ncol", "edgelist")._replace(
        is_generated_sidecar=is_metadata_sidecar
    ),
    "txt": _make_table_format("text", table.write_edge_list, "txt", "table"),
    "csv": _make_table_format("CSV", table.write_csv, "csv", "table"),
    "tsv": _make_table_format("TSV", table.write_tsv, "tsv", "table"),
    "xlsx": _make_table_format("XLSX", table.write_workbook, "xlsx", "table"),
}
_UNSUPPORTED_EXTENSIONS = {
    "lab sta srew trew rew rews rewt": ("a companion of a model", "read the .tra file beside it"),
    "cnf dnf": ("a formula", "give it to the solvers of sat"),
    "lgl leda gw dl tgf gdf vna d6": ("a format that is not read", "save it as GraphML"),
    "prism pm sm jani drn umb": ("a model that is not read", "export it as .tra"),
    "xls ods": ("a kind of workbook that is not read", "save it as .xlsx"),
}
_UNSUPPORTED_SIGNATURES = {
    r"\x80[\x02-\x05]": (
        "a binary pickle, which is never loaded because it can run code",
        "if you trust it, load it yourself and pass the graph",
    ),
    r"MATLAB 7\.3 MAT-file": ("a binary MATLAB 7.3 file, which is HDF5", "save it with -v7"),
}
_SIGNATURE_SEARCH_LENGTH = 20_000  # Long enough to skip a license header.


def detect_format(context: ReadContext, name: str | None) -> str:
    """Return the `FORMATS` key for `name`; if None, detect it by signature, then by extension."""
    source = context.source
    if name is not None:
        if key := _find_format_key(name):
            return key
        raise InputError(
            f"must be one of {', '.join(FORMATS)}, not {format_value(name)}", argument="format"
        )
    for extensions, (description, remedy) in _UNSUPPORTED_EXTENSIONS.items():
        if source.extension in extensions.split():
            raise context.make_error(
                f"this is {description}",
                remedy,
                suggest_options("if it is a graph, pass {}", format=...),
            )
    prefix = source.content[:_SIGNATURE_SEARCH_LENGTH]
    # Signatures are ASCII.
    prefix = prefix if isinstance(prefix, str) else prefix.decode("latin-1")
    prefix = re.sub(r"\r\n?", "\n", prefix.lstrip("\ufeffï»¿"))
    for signature, (description, remedy) in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, prefix):
            raise context.make_error(f"this is {description}", remedy)
    for key, file_format in FORMATS.items():
        if file_format.signature and re.match(file_format.signature, prefix, re.I | re.S):
            return key
    if source.extension == "json" and re.match(_NESTED_LISTS_SIGNATURE, prefix):
        return "table"
    return _find_format_key(source.extension, extension_only=True) or "table"


def get_format_title(key: str) -> str:
    """Return the display name of the format `key`."""
    return FORMATS[key].title if key in FORMATS else key.upper()


def get_writable_format(name: str) -> FileFormat:
    """Return the format or extension `name`, which must have a writer."""
    key = _find_format_key(name)
    if key is None or FORMATS[key].write is None:
        cause = f"{format_value(name)} cannot be written" if name else "the name has no extension"
        extensions = (
            file_format.extensions.split()[0]
            for file_format in FORMATS.values()
            if file_format.write
        )
        raise InputError(cause, f"the extensions are {', '.join(extensions)}")
    return FORMATS[key]


def _find_format_key(name: object, extension_only: bool = False) -> str | None:
    normalized_name = str(name).lower().lstrip(".")
    by_extension = (
        key
        for key, file_format in FORMATS.items()
        if normalized_name in file_format.extensions.split()
    )
    return (
        normalized_name
        if normalized_name in FORMATS and not extension_only
        else next(by_extension, None)
    )
