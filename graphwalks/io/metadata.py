"""JSON metadata in which `write` stores what a format cannot represent.

Every released version must remain readable. Version 1 has the keys ``names`` ("json" if labels
are JSON-encoded), ``continuous`` and, for formats with numbered nodes, ``states``. Version 2
drops ``names``, and adds ``version`` and:

``states``, ``texts``
    The states in order, and their string forms in the file if these differ from `str`.
``isolated``
    The indices of isolated states, which an edge list cannot represent.
``graph``, ``nodes``, ``edges``
    Graph attributes, node attributes, and edge attributes as ``[tail, head, attributes]``.
    An edge entry includes ``weight`` only for parallel or zero-weight edges. A multigraph edge key
    is stored under the attribute None. In formats with node and edge attributes, each element
    stores its metadata in an attribute named ``graphwalks`` instead.

Where the visible content of a file contradicts its metadata, the visible content takes precedence.
"""

import datetime
import json
import math
import re
import zlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from fractions import Fraction
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.node_names import NAME_ATTRIBUTES
from graphwalks.core.states import States
from graphwalks.io.attribute_merge import METADATA_KEY as METADATA_KEY
from graphwalks.io.attribute_merge import merge_attributes
from graphwalks.io.label_serialization import label_from_json
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import Source, wrap_parser_errors

METADATA_VERSION = 2
RESERVED_GRAPH_KEYS = ("continuous", "labels", "names")
"""Graph attributes that `write` never shows as fields, because readers interpret such fields."""

_METADATA_COMMENT = re.compile(
    rf"[#%\s]*{METADATA_KEY}(?: (\d{{1,9}})/(\d{{1,9}}))?: ?((?(1).|\{{).*)"
)
_METADATA_CELL = re.compile(
    rf'({METADATA_KEY}(?:(?<="{METADATA_KEY}) \d+/\d+: (?:[^"]++|"")*+| \d+/\d+: [^",;\t\n]*+))'
)
_METADATA_COLUMN = re.compile(rf'(?!#)[^\n]*[,;\t]"?{METADATA_KEY}"?[,;\t\n]')
_COLLECTION_TAGS = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_STRING_CODECS: dict[str, tuple[type, Callable[[str], object]]] = {
    "$float": (float, float),
    "$fraction": (Fraction, Fraction),
    "$decimal": (Decimal, Decimal),
    "$datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "$date": (datetime.date, datetime.date.fromisoformat),
}


def encode_value(value: object) -> Any:
    """Encode `value` as strict JSON, tagging non-JSON types as ``{"$type": ...}``."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return list(map(encode_value, value))
    if isinstance(value, np.ndarray):
        return {"$array": encode_value(value.tolist())}
    if isinstance(value, dict):
        if all(type(key) is str and key[:1] != "$" for key in value):
            return {key: encode_value(item) for key, item in value.items()}
        return {"$dict": [[encode_value(key), encode_value(item)] for key, item in value.items()]}
    for tag, collection in _COLLECTION_TAGS.items():
        if isinstance(value, collection):
            return {tag: list(map(encode_value, value))}
    for tag, (value_type, _) in _STRING_CODECS.items():
        if isinstance(value, value_type):
            return {tag: str(value)}
    raise TypeError(type(value).__name__)


def decode_value(value: Any) -> Any:
    """Decode a value encoded by `encode_value`."""
    if isinstance(value, list):
        return list(map(decode_value, value))
    if not isinstance(value, dict):
        return value
    tag = next(iter(value), "")
    if tag in _STRING_CODECS:
        return _STRING_CODECS[tag][1](value[tag])
    if build := {**_COLLECTION_TAGS, "$array": np.array, "$dict": dict}.get(tag):
        return build(decode_value(value[tag]))  # type: ignore[operator]
    return {key: decode_value(item) for key, item in value.items()}


def dump_json(metadata: object) -> str:
    return json.dumps(metadata, separators=(",", ":"))


def split_metadata(metadata: dict[str, Any], max_length: int) -> list[str]:
    """Serialize `metadata` as numbered chunks with at most `max_length` characters of JSON."""
    text = dump_json(metadata)
    if len(text) > max_length:
        text = text.replace(" ", r"\u0020")  # Readers strip trailing spaces from a chunk.
    starts = range(0, len(text), max_length)
    return [
        f"{METADATA_KEY} {i}/{len(starts)}: {text[offset : offset + max_length]}"
        for i, offset in enumerate(starts, 1)
    ]


def wrap_metadata_errors(context: ReadContext) -> AbstractContextManager[None]:
    """Convert any exception caused by malformed metadata to `FileFormatError`."""
    return wrap_parser_errors(
        context.source.name, f"file as {METADATA_KEY} wrote it; its metadata is corrupt"
    )


def extract_comment_metadata(context: ReadContext, comments: Iterable[str]) -> list[str]:
    """Load the metadata chunks in `comments` into `context`, and return the other comments."""
    matches = {comment: _METADATA_COMMENT.match(comment) for comment in comments}
    chunks = sorted(
        (int(match[1] or 1), int(match[2] or 1), match[3]) for match in matches.values() if match
    )
    if chunks and [chunk[0] for chunk in chunks] != list(range(1, len(chunks) + 1)):
        raise context.make_error(
            f"some of the metadata chunks that begin with {METADATA_KEY!r} are missing",
            "delete them all",
        )
    if chunks:
        load_metadata(context, "".join(chunk[2] for chunk in chunks))
    return [comment for comment, match in matches.items() if not match]


def is_metadata_sidecar(content: bytes, main_file: Source) -> bool:
    """Return whether `content` is only a checksum of `main_file` and metadata comments."""
    checksum = b"%08x" % zlib.crc32(main_file.decode_text().encode())
    pattern = rb"#[^\n]* %b\n(?:# %b \d+/\d+: [^\n]*\n)+" % (checksum, METADATA_KEY.encode())
    return re.fullmatch(pattern, content) is not None


def extract_cell_metadata(context: ReadContext, text: str) -> str:
    """Load the metadata column of a table, and return `text` with that column emptied."""
    if not _METADATA_COLUMN.match(text):
        return text
    parts = _METADATA_CELL.split(text)
    extract_comment_metadata(context, (cell.replace('""', '"') for cell in parts[1::2]))
    for i in range(1, len(parts), 2):
        if parts[i - 1].endswith('"'):
            parts[i - 1], parts[i + 1] = parts[i - 1][:-1], parts[i + 1][1:]
    return "".join(parts[::2])


def extract_attribute_metadata(context: ReadContext) -> None:
    """Move metadata from the graph attributes to ``context.metadata``."""
    if isinstance(context.attributes.get(METADATA_KEY), str):
        load_metadata(context, context.attributes.pop(METADATA_KEY))
    elif context.attributes.get("names") in ("plain", "json"):
        context.metadata["names"] = context.attributes.pop("names")


def load_metadata(context: ReadContext, text: str) -> None:
    """Parse the JSON `text` into ``context.metadata``, checking its version."""
    with wrap_metadata_errors(context):
        context.metadata |= dict(json.loads(text).items())
        if context.metadata.get("version", 1) > METADATA_VERSION:
            raise context.make_error("a later release wrote this file", "upgrade the package")
        if "states" in context.metadata:
            encoded_states = context.metadata["states"]
            has_simple_labels = set(map(type, encoded_states)) <= {str, int}
            context.metadata["states"] = States(
                encoded_states if has_simple_labels else map(label_from_json, encoded_states)
            ).labels


def resolve_numbered_states(
    context: ReadContext, first_id: int, state_count: int
) -> Iterable[Hashable]:
    """Return the states listed in the metadata, or else consecutive ids from `first_id`."""
    ids = range(first_id, first_id + state_count)
    states = context.metadata.get("states", ids)
    if len(states) == state_count:
        return states
    # After a deletion the remaining ids may have been renumbered, so no name can be trusted.
    added_ids = ids[len(states) :]
    if not added_ids or any(state in added_ids for state in states if type(state) is int):
        raise context.make_error(
            f"the metadata comment names {len(states):,} states, but the file has {state_count:,}",
            f"delete the comments that begin with {METADATA_KEY!r}, to identify states by number",
        )
    context.add_note(f"The states from id {added_ids[0]} on were added, and are identified by id")
    return [*states, *added_ids]


def resolve_named_states(context: ReadContext, names: Sequence[Hashable]) -> States:
    """Map the node `names` in the file to the original states in the metadata."""
    metadata = context.metadata
    with wrap_metadata_errors(context):
        if metadata.get("names") == "json":
            names = [label_from_json(json.loads(str(name))) for name in names]
        elif "states" in metadata:
            texts = metadata.get("texts") or map(str, metadata["states"])
            state_by_text = dict(zip(texts, metadata["states"], strict=True))
            names = list(map(state_by_text.get, map(str, names), names, strict=True))
    return States(names)


def restore_state_order(context: ReadContext, file_states: Sequence[Hashable]) -> States:
    """Return `file_states` and the isolated states in their original order.

    Rows may have been added, removed or reordered since the file was written.
    """
    states = context.metadata.get("states", ())
    with wrap_metadata_errors(context):
        present = {*file_states, *(states[i] for i in context.metadata.get("isolated", ()))}
    return States(
        dict.fromkeys([*filter(present.__contains__, states), *file_states]), distinct=True
    )


def unpack_attributes(context: ReadContext, data: dict[Any, Any]) -> None:
    """Merge the metadata attribute of a node or edge into its other attributes."""
    with wrap_metadata_errors(context):
        stored = decode_value(json.loads(data.pop(METADATA_KEY)))
        merge_attributes(data, stored, context.convert_field)


def requires_graph(context: ReadContext) -> bool:
    """Return whether the metadata has node names, or parallel or zero-weight edges.

    A chain keeps these, and `EdgeArrays` cannot hold them.
    """
    with wrap_metadata_errors(context):
        nodes, edges = (context.metadata.get(key, ()) for key in ("nodes", "edges"))
        return any(key in data for data in nodes for key in NAME_ATTRIBUTES) or any(
            "weight" in decode_value(edge[2]) for edge in edges
        )


def restore_attributes(context: ReadContext, G: nx.Graph) -> nx.Graph:
    """Return `G` with the node attributes, edge attributes and parallel edges in the metadata."""
    if not context.metadata.keys() & {"nodes", "edges"}:
        return G
    with wrap_metadata_errors(context):
        states, edges_by_pair = context.metadata["states"], dict[tuple[Any, Any], list[Any]]()
        for state, data in zip(
            states, decode_value(context.metadata.get("nodes", [])), strict=False
        ):
            merge_attributes(G.nodes.get(state, {}), data)
        for tail, head, data in decode_value(context.metadata.get("edges", [])):
            endpoints = states[tail], states[head]
            edges_by_pair.setdefault(
                endpoints[::-1] if context.transpose else endpoints, []
            ).append(data)
        if any(len(edges) > 1 or None in edges[0] for edges in edges_by_pair.values()):
            G = nx.MultiDiGraph(G) if G.is_directed() else nx.MultiGraph(G)
        for (u, v), edges in edges_by_pair.items():
            _restore_edges(context, G, u, v, edges)
    return G


def add_edge(G: nx.Graph, u: Hashable, v: Hashable, data: dict[Any, Any]) -> None:
    """Add an edge without passing `data` as keywords, where an attribute "key" would conflict."""
    if isinstance(G, nx.MultiGraph):
        key = G.add_edge(u, v, data.pop(None, None))
        G.get_edge_data(u, v, key).update(data)
    else:
        G.add_edges_from([(u, v, data)])


def _restore_edges(
    context: ReadContext, G: nx.Graph, u: Hashable, v: Hashable, edges: list[dict[Any, Any]]
) -> None:
    """Restore the `edges` from `u` to `v`, unless their row was edited or deleted after writing."""
    merged = G.get_edge_data(u, v, 0) if G.is_multigraph() else G.get_edge_data(u, v)
    if "weight" not in edges[0]:
        merge_attributes({} if merged is None else merged, edges[0], context.convert_field)
    elif u in G and v in G:
        total = 0 if merged is None else merged.get("weight", 1)
        if math.isclose(total, sum(data["weight"] for data in edges)):
            G.remove_edges_from([(u, v)])
            # The row was written without attributes, so any that it has now were added.
            added_fields = {key: value for key, value in (merged or {}).items() if key != "weight"}
            for data in edges:
                add_edge(G, u, v, data | added_fields)
