"""`WriteContext`: splits a graph into what a format represents natively and JSON metadata."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.conversion.graphs import suppress_garbage_collection
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.node_names import NODE_NAMES_KEY, find_node_names
from graphwalks.io.attribute_merge import FieldConverter
from graphwalks.io.label_serialization import (
    infer_label_types,
    label_from_json,
    label_to_json,
    normalize_integer_strings,
)
from graphwalks.io.metadata import (
    METADATA_KEY,
    METADATA_VERSION,
    RESERVED_GRAPH_KEYS,
    dump_json,
    encode_value,
    split_metadata,
)

type Attributes = dict[Any, Any]
UNPRINTABLE = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff"
"""Characters that some parsers treat as line breaks, or that are invalid in XML or UTF-8."""
LOSSY_REMEDY = suggest_options("pass {} to leave out what the file cannot hold", lossy=True)

_MAX_COMMENT_LENGTH = 960  # Matrix Market limits lines to 1,024 characters.
_SOURCE_FILE_KEYS = ("read", "rescaled", "only_rows", "only_columns")
_NO_ATTRIBUTES: Attributes = {}


class WriteContext:
    """The state of one call to `write`.

    Formatting labels and attributes adds to `metadata`, so writers must serialize it last.
    """

    def __init__(self, G: ChainLike, weight: Weight, lossy: bool, on_disk: bool) -> None:
        self.chain = get_snapshot(G, weight)
        self.lossy, self.on_disk = lossy, on_disk
        self.metadata: dict[str, Any] = {}
        self.sidecar: tuple[str, str] | None = None
        """The extension and content of a sidecar file to write next to the main file."""
        self._graph: nx.Graph | None = G if isinstance(G, nx.Graph) else None
        self._weight = weight
        self.is_multigraph = self._graph is not None and self._graph.is_multigraph()
        self.states = list(self.chain.states)
        self._has_simple_labels = set(map(type, self.states)) <= {str, int}
        if not self._has_simple_labels:
            self.states = [label_from_json(label_to_json(state)) for state in self.states]

    def format_labels(
        self,
        illegal_pattern: str = "",
        escape: Callable[[str], str] = str,
        unescape: Callable[[str], str] = str,
    ) -> list[str]:
        """Return `format_unique_labels`, and store the states if those do not determine them."""
        texts = format_unique_labels(self.states, illegal_pattern, escape, unescape)
        keys = list(map(unescape, texts))
        if (
            infer_label_types(normalize_integer_strings(keys)) != self.states
            or not self._has_simple_labels
        ):
            self.store_states()
            if not self._has_simple_labels or keys != list(map(str, self.states)):
                self.metadata["texts"] = keys
        return texts

    def format_state_numbers(self, first_id: int) -> list[str]:
        """Return consecutive state ids from `first_id`, for formats without node labels."""
        numbers = range(first_id, first_id + len(self.states))
        if self.states != list(numbers) or not self._has_simple_labels:
            self.store_states()
        return list(map(str, numbers))

    def store_states(self) -> None:
        self.metadata["states"] = (
            self.states if self._has_simple_labels else list(map(label_to_json, self.states))
        )

    @cached_property
    def node_data(self) -> list[Attributes]:
        if self._graph is None:
            names = find_node_names(self.chain)
            return [
                {"name": names[state]} if state in names else _NO_ATTRIBUTES
                for state in self.chain.states
            ]
        return [data for _, data in self._graph.nodes(data=True)]

    @cached_property
    @suppress_garbage_collection()
    def edges(self) -> list[tuple[int, int, float, Attributes]]:
        """The tuples ``(tail index, head index, weight, attributes)``, one per parallel edge."""
        if self._graph is None or not self._has_extra_edge_data:
            return list(zip(*(column.tolist() for column in self._arcs), repeat(_NO_ATTRIBUTES)))
        G, weight, node_index = self._graph, self._weight, self.chain.labels.index_by_label
        G = G.to_directed() if self.chain.directed and not G.is_directed() else G
        # A callable weight applies per node pair, so the first parallel edge gets the total.
        computed_weights = (
            dict(self.chain.weights.tocsr().todok().items()) if callable(weight) else {}
        )
        edges, parallel_counts = [], Counter[tuple[int, int]]()
        for u, v, *key, edge_data in G.edges(
            data=True, **{"keys": True} if G.is_multigraph() else {}
        ):
            endpoints, data = (node_index[u], node_index[v]), dict(edge_data)
            value = 1 if weight is None else data.get(weight, 1)
            value = computed_weights.pop(endpoints, 0) if callable(weight) else value
            if "weight" in data and (former := data.pop("weight")) != value and weight != "weight":
                data.setdefault("former_weight", former)
            if key:
                data |= {} if key[0] == parallel_counts[endpoints] else {None: key[0]}
                parallel_counts[endpoints] += 1
            edges.append((*endpoints, float(value), data))
        return edges

    def build_fields(self, data: Attributes, convert_field: FieldConverter) -> dict[str, Any]:
        """Return the natively supported attributes in `data`, plus one that encodes the others."""
        if not data:
            return data
        native, extra = self._split_attributes(data, convert_field)
        return (
            native | {METADATA_KEY: dump_json(self._encode_attributes(extra))} if extra else native
        )

    def build_graph_fields(self, convert_field: FieldConverter) -> dict[str, Any]:
        """Return the natively supported graph attributes, plus one that holds the metadata."""
        native = self.store_graph_attributes(
            lambda k, value: None if k in RESERVED_GRAPH_KEYS else convert_field(k, value)
        )
        native |= {"continuous": 1} if self.chain.continuous else {}
        return native | {METADATA_KEY: dump_json({"version": METADATA_VERSION} | self.metadata)}

    def build_rows(
        self, names: list[str], convert_field: FieldConverter = lambda key, value: None
    ) -> tuple[Iterator[tuple[str, str, str]], list[Attributes]]:
        """Return ``(tail, head, weight)`` rows, and per row any natively supported attributes.

        Parallel edges are summed, because other programs would keep only the last. All other data
        is stored in the metadata.
        """
        tails, heads, weights = self._arcs
        columns: list[Attributes] = []
        if self._has_extra_edge_data:
            pairs = self._store_edge_attributes(convert_field)
            all_pairs = dict.fromkeys(zip(tails.tolist(), heads.tolist(), strict=True)) | pairs
            tails, heads = np.array(list(all_pairs), np.int32).reshape(-1, 2).T
            weights = np.r_[weights, np.zeros(len(all_pairs) - len(weights))]
            columns = list(map(pairs.__getitem__, all_pairs))
        if any(self.node_data):
            self.metadata["nodes"] = list(map(self._encode_attributes, self.node_data))
        if self.metadata.keys() & {"nodes", "edges"}:
            self.store_states()
        self.store_graph_attributes()
        endpoints = (map(names.__getitem__, side.tolist()) for side in (tails, heads))
        return zip(*endpoints, map(repr, weights.tolist()), strict=True), columns

    def store_state_order(self) -> None:
        """Store the states if an edge list would omit some or list them in a different order."""
        endpoints = np.column_stack(self._arcs[:2]).ravel()
        running_max = np.maximum.accumulate(np.r_[-1, endpoints])
        isolated = np.flatnonzero(np.bincount(endpoints, minlength=len(self.states)) == 0)
        if len(isolated) or (np.diff(running_max) > 1).any():
            self.store_states()
            self.metadata |= {"isolated": isolated.tolist()} if len(isolated) else {}

    def format_metadata_comments(
        self, prefix: str, max_length: int = _MAX_COMMENT_LENGTH
    ) -> list[str]:
        """Return the metadata as comment lines that start with `prefix`."""
        metadata = {"version": METADATA_VERSION} | (
            {"continuous": 1} if self.chain.continuous else {}
        )
        return [prefix + chunk for chunk in split_metadata(metadata | self.metadata, max_length)]

    def format_metadata_line(self) -> str:
        return self.format_metadata_comments("", sys.maxsize)[0]

    @cached_property
    def _arcs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tails, heads and weights, with each undirected edge once."""
        arcs = self.chain.weights
        arcs = arcs if self.chain.directed else arcs.select(arcs.get_row_indices() <= arcs.indices)
        return arcs.get_row_indices(), arcs.indices, arcs.data

    @cached_property
    def _has_extra_edge_data(self) -> bool:
        """Whether any edge has attributes besides its weight, a parallel edge, or zero weight."""
        if self._graph is None or self.is_multigraph:
            return self.is_multigraph
        rows = [row for _, row in self._graph.adjacency()]
        keys = set(chain.from_iterable(chain.from_iterable(row.values() for row in rows)))
        extra_keys = keys - {"weight"} if self._weight == "weight" else keys
        return bool(extra_keys) or sum(map(len, rows)) > len(self.chain.weights.data)

    def _store_edge_attributes(
        self, convert_field: FieldConverter
    ) -> dict[tuple[int, int], Attributes]:
        grouped: dict[tuple[int, int], list[tuple[float, Attributes]]] = {}
        for tail, head, weight, data in self.edges:
            endpoints = (tail, head) if self.chain.directed or tail < head else (head, tail)
            grouped.setdefault(endpoints, []).append((weight, data))
        pairs, stored_edges = {}, []
        for endpoints, edges in grouped.items():
            if len(edges) > 1 or not edges[0][0] or None in edges[0][1]:
                pairs[endpoints] = _NO_ATTRIBUTES
                extras = [data | {"weight": w} for w, data in edges]
            else:
                pairs[endpoints], *extras = self._split_attributes(edges[0][1], convert_field)
            stored_edges += [
                [*endpoints, self._encode_attributes(extra)] for extra in extras if extra
            ]
        self.metadata |= {"edges": stored_edges} if stored_edges else {}
        return pairs

    def store_graph_attributes(
        self, convert_field: FieldConverter = lambda key, value: None
    ) -> dict[str, Any]:
        """Return the natively supported graph attributes, and store the others in the metadata."""
        # The node names of a chain are written as node attributes.
        omitted_keys = _SOURCE_FILE_KEYS if self._graph else (*_SOURCE_FILE_KEYS, NODE_NAMES_KEY)
        data = {k: v for k, v in self.chain.attributes.items() if k not in omitted_keys}
        native, extra = self._split_attributes(data, convert_field)
        self.metadata |= {"graph": self._encode_attributes(extra)} if extra else {}
        return native

    @staticmethod
    def _split_attributes(
        data: Mapping[Any, Any], convert_field: FieldConverter
    ) -> tuple[dict[str, Any], Attributes]:
        native, extra = {}, {}
        for key, value in data.items():
            value = value.item() if isinstance(value, np.generic) else value
            if isinstance(value, int | float) and type(value) not in (bool, int, float):
                # The reader must convert the decoded value to the same field, so drop the subclass.
                value = int(value) if isinstance(value, int) else float(value)
            converted = (
                convert_field(key, value) if type(key) is str and key != METADATA_KEY else None
            )
            if converted is not None:
                native[key] = converted
            if converted is None or converted is not value:
                extra[key] = value
        return native, extra

    def _encode_attributes(self, data: Mapping[Hashable, object]) -> object:
        try:
            return encode_value(dict(data))
        except TypeError, RecursionError:
            invalid_keys = [key for key in data if not _can_encode([key, data[key]])]
        if not self.lossy:
            type_name = type(data[invalid_keys[0]]).__name__
            name = format_value(invalid_keys[0])
            cause = f"the attribute {name} holds a {type_name}, which cannot be written"
            raise InputError(cause, "turn it into text, numbers or lists of them", LOSSY_REMEDY)
        return encode_value({key: value for key, value in data.items() if key not in invalid_keys})


def format_unique_labels(
    states: Iterable[Hashable],
    illegal_pattern: str,
    escape: Callable[[str], str] = str,
    unescape: Callable[[str], str] = str,
) -> list[str]:
    """Return a unique string per state, replacing matches of `illegal_pattern` with ``_``.

    `escape` is applied on writing and `unescape` on reading.
    """
    replace = re.compile(f"[{UNPRINTABLE}]|^\\s*$|{illegal_pattern or '(?!)'}").sub
    texts = [escape(replace("_", str(state))) for state in states]
    seen = set()
    for i, text in enumerate(texts):
        while (key := unescape(text)) in seen or not key:
            text = texts[i] = f"{text}_{i}"
        seen.add(key)
    return texts


def is_scalar(value: object) -> bool:
    """Return whether `value` is a number or string that all attribute formats round-trip."""
    if type(value) is str:
        return value.isprintable() and bool(value)
    return type(value) in (float, bool) or (type(value) is int and abs(value) < 2**63)


def join_lines(header_lines: list[str], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join([*header_lines, *map(" ".join, rows), ""])


def _can_encode(value: object) -> bool:
    try:
        encode_value(value)
    except TypeError, RecursionError:
        return False
    return True
