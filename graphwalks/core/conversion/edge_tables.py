"""Conversion of in-memory edge lists (tables, arrays and lists of tuples) to a `Snapshot`."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
lazy import pandas as pd

from graphwalks.core.conversion.graphs import EdgeCounts, is_weight_name, parse_weights
from graphwalks.core.conversion.matrices import is_row_stochastic
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States

_ENDPOINT_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"), ("origin", "destination"))
_SOURCE_NAME_PATTERN = r"(?<![a-z])(prev|prior|lag|old|referr?er|source|from|origin)"
_UNWEIGHTED_REMEDY = suggest_options("for unit weights, pass {}", weight=False)


def convert_edge_table(
    edges: Any,
    directed: bool,
    source: Hashable,
    target: Hashable,
    weight: Hashable,
    continuous: bool | None,
) -> Snapshot:
    """Convert `edges`, with the options of `Chain.from_edges`."""
    columns = _split_columns(edges)
    if source is None and target is None:
        source, target = _infer_endpoint_columns(columns)
    if source == target:
        raise InputError("must differ from source", argument="target")
    tails, heads = _get_column(columns, "source", source), _get_column(columns, "target", target)
    other_columns = {name: columns[name] for name in columns if name not in (source, target)}
    is_inferred = weight is None
    if is_inferred:
        weight = _infer_weight_column(other_columns)
    weight_name = str(weight).casefold()
    if continuous is None and (weight_name == "rate" or "continuous" in other_columns):
        raise InputError(
            "the column names suggest that the weights are the rates of a continuous-time chain",
            suggest_options(continuous=True),
            suggest_options("for discrete steps, {}", continuous=False),
        )
    weights = None if weight is False else _get_column(other_columns, "weight", weight)
    labels, endpoints = _encode_endpoints(tails, heads)
    chain = build_snapshot_from_edges(
        labels,
        endpoints,
        weights,
        directed,
        merge_reciprocal=True,
        attributes={"continuous": continuous},
    )
    if is_inferred and weight_name.startswith("prob") and not is_row_stochastic(chain.weights):
        raise InputError(
            f"the values of {format_value(weight)} out of some state do not sum to 1",
            "add the missing edges",
            suggest_options("to normalize them, pass {}", weight=weight),
        )
    return chain


def build_snapshot_from_edges(
    labels: States,
    endpoints: np.ndarray,
    raw_weights: Sequence[Any] | np.ndarray | None,
    directed: bool,
    *,
    merge_reciprocal: bool = False,
    attributes: Mapping[str, Any] = frozendict(),
) -> Snapshot:
    """Build a chain from an ``(m, 2)`` array of state indices; parallel edges add up.

    With `merge_reciprocal`, undirected edges that are listed in both directions count once,
    provided that the two directions always have equal weights.
    """
    tails, heads = endpoints.astype(np.int32).T

    def build_matrix(values: np.ndarray) -> sp.csr_array:
        return sp.csr_array((values, (tails, heads)), (len(labels), len(labels)))

    ones = np.ones(len(endpoints))
    weights = ones if raw_weights is None else _check_weights(labels, endpoints, raw_weights)
    matrices = [build_matrix(weights)]
    # `weight=None` counts each edge, which the summed weights do not show if some are 0 or merged.
    if matrices[0].nnz < len(weights) or not weights.all() or not directed:
        matrices.append(build_matrix(ones))
    if not directed:
        reciprocal = matrices[0].multiply(matrices[0].T.astype(bool))
        if merge_reciprocal and not (reciprocal != reciprocal.T).nnz:
            matrices = [matrix.maximum(matrix.T) for matrix in matrices]
        else:
            matrices = [m + (m.T - sp.diags_array(m.diagonal())) for m in matrices]
    arcs, *counts = (Arcs.wrap_csr(sp.csr_array(matrix)) for matrix in matrices)
    edge_counts = EdgeCounts(counts[0], directed) if counts else None
    continuous = bool(attributes.get("continuous"))
    return Snapshot(labels, arcs, directed, continuous, attributes, edge_counts)


def _check_weights(
    labels: States, endpoints: np.ndarray, raw_weights: Sequence[Any] | np.ndarray
) -> np.ndarray:
    if (weights := parse_weights(raw_weights)) is not None:
        return weights
    row = next(k for k, value in enumerate(raw_weights) if parse_weights([value]) is None)
    u, v = labels.take(endpoints[row])
    value = raw_weights[row]
    raise InputError(
        f"the edge {format_value((u, v))} has weight "
        f"{format_value(value.item() if isinstance(value, np.generic) else value)}, but weights "
        "must be finite numbers of at least 0",
        state=u,
    )


def _split_columns(edges: Any) -> dict[Hashable, Any]:
    """Return the columns by name, or by index from 0 if they have no names."""
    if hasattr(type(edges), "collect"):  # A polars LazyFrame.
        edges = edges.collect()
    elif isinstance(edges, pd.Series | pd.DataFrame) and edges.index.nlevels == 2:
        edges = edges.reset_index(name="count") if edges.ndim == 1 else edges.reset_index()
    elif isinstance(edges, dict) and all(isinstance(key, tuple) for key in edges):
        edges = [(*pair, weight) for pair, weight in edges.items()]
    if isinstance(edges, dict) and not all(map(pd.api.types.is_list_like, edges.values())):
        raise InputError("must map column names to columns, or pairs to weights", argument="edges")
    if hasattr(edges, "columns") or isinstance(edges, dict):
        names = list(edges if isinstance(edges, dict) else edges.columns)
        if len(set(names)) < len(names):
            raise InputError("has two columns with the same name", argument="edges")
        return {name: edges[name] for name in names}
    if isinstance(edges, np.ndarray) and edges.ndim == 2 and edges.shape[1] in (2, 3):
        return dict(enumerate(np.asarray(edges).T))
    is_row_list = isinstance(edges, Iterable) and not isinstance(edges, str | np.ndarray)
    rows = list(edges) if is_row_list else []
    if not rows or not all(isinstance(row, tuple | list) and len(row) in (2, 3) for row in rows):
        raise InputError(
            "must be a table, an array of shape (m, 2) or (m, 3), or a nonempty list of (u, v) or "
            f"(u, v, weight) tuples, not {format_value(getattr(edges, 'shape', edges))}",
            argument="edges",
        )
    columns: dict[Hashable, Any] = {
        index: np.fromiter((row[index] for row in rows), object) for index in (0, 1)
    }
    extras: list[Any] = [row[2] if len(row) == 3 else {} for row in rows]
    if _are_multigraph_keys(rows):
        raise InputError(
            "has third items that number the parallel edges from 0, as a multigraph's keys do",
            "pass G.edges(data=True)",
            "write weights as floats",
            argument="edges",
        )
    # As in networkx, the third item is a dict of attributes or a weight, and the default is 1.
    attributes = [item if isinstance(item, Mapping) else {"weight": item} for item in extras]
    for name in dict.fromkeys(name for item in attributes for name in item):
        columns.setdefault(name, np.fromiter((item.get(name, 1) for item in attributes), object))
    return columns


def _are_multigraph_keys(rows: list[Any]) -> bool:
    counters: defaultdict[str, Iterator[int]] = defaultdict(count)
    return all(
        len(row) == 3 and type(row[2]) is int and row[2] == next(counters[repr(row[:2])])
        for row in rows
    )


def _infer_endpoint_columns(columns: dict[Hashable, Any]) -> tuple[Hashable, Hashable]:
    names = list(columns)
    names_by_text = {str(name).casefold(): name for name in names}
    for source, target in _ENDPOINT_NAMES:
        if source in names_by_text and target in names_by_text:
            return names_by_text[source], names_by_text[target]
    candidates = [name for name in names if not is_weight_name(name)]
    if len(candidates) == 2 or names[:2] == [0, 1]:
        first, second = candidates[:2]
        is_reversed = re.search(_SOURCE_NAME_PATTERN, str(second).casefold())
        return (second, first) if is_reversed else (first, second)
    raise InputError(
        f"the column names {format_items(names, 20)} do not show which are the endpoints",
        suggest_options(source=..., target=...),
    )


def _infer_weight_column(columns: dict[Hashable, Any]) -> Hashable:
    """Return the name of the weight column, or False if no column could hold weights."""
    weight_names = [name for name in columns if is_weight_name(name)]
    if "weight" in columns or len(weight_names) == 1 or list(columns) == [2]:
        return "weight" if "weight" in columns else [*weight_names, 2][0]
    numeric_names = [
        name
        for name, column in columns.items()
        if any(isinstance(value, Real) for value in np.asarray(column[:1]).tolist())
    ]
    if not (candidates := weight_names or numeric_names):
        return False
    raise InputError(
        f"the weights could be in {format_items(candidates)}",
        *(suggest_options(weight=name) for name in candidates[:5]),
        _UNWEIGHTED_REMEDY,
    )


def _get_column(columns: dict[Hashable, Any], argument: str, name: Hashable) -> np.ndarray:
    if not isinstance(name, Hashable) or name not in columns:
        raise InputError(
            f"must be one of the columns {format_items(columns, 20)}, not {format_value(name)}",
            argument=argument,
        )
    column = columns[name]
    # NumPy would turn a list of mixed or tuple labels into text or a matrix.
    return np.fromiter(column, object) if isinstance(column, list) else np.asarray(column)


def _encode_endpoints(tails: np.ndarray, heads: np.ndarray) -> tuple[States, np.ndarray]:
    """Return the labels in order of first appearance, and the ``(m, 2)`` array of indices."""
    if len(tails) != len(heads):
        raise InputError("has columns of different lengths", argument="edges")
    # Object dtype keeps dates as dates, and does not round large integers to floats.
    is_plain = tails.dtype == heads.dtype and tails.dtype.kind in "biuf"
    pairs = np.empty((len(tails), 2), tails.dtype if is_plain else object)
    pairs[:, 0], pairs[:, 1] = (
        c if is_plain else pd.Series(c).astype(object) for c in (tails, heads)
    )
    try:
        codes, distinct = pd.factorize(pairs.ravel())
    except TypeError as error:
        raise InputError(f"states must be hashable, as graph nodes are ({error})") from None
    if codes.min(initial=0) < 0:
        row = int(codes.argmin()) // 2
        raise InputError(f"row {row} (counting from 0) has a missing endpoint", "drop such rows")
    labels = distinct.tolist()
    if not is_plain:
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
        _require_consistent_types(labels)
    # An (m, 3) array stores integer ids as floats.
    if distinct.dtype.kind in "fO" and all(
        type(label) is int or (type(label) is float and label.is_integer()) for label in labels
    ):
        labels = list(map(int, labels))
    return States(labels, distinct=True), codes.reshape(-1, 2)


def _require_consistent_types(labels: list[Hashable]) -> None:
    """Reject 1 beside "1", which results when only one column was parsed as numbers."""
    texts = {label for label in labels if isinstance(label, str)}
    for label in labels if texts else ():
        if isinstance(label, Real) and str(label).removesuffix(".0") in texts:
            raise InputError(
                f"the endpoints include {format_value(label)} both as a number and as text",
                "convert both columns to one type",
                state=label,
            )
