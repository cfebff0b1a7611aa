"""Per-state and per-edge plot options, from a dict, a list, a result or an attribute name."""

import re
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any, Protocol, runtime_checkable

import networkx as nx
import numpy as np

from graphwalks.core.chain import ChainLike
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import StateMapping, is_mapping


@runtime_checkable
class Partition(Protocol):
    """A result that partitions the states, such as that of `metastable_sets`."""

    @property
    def sets(self) -> Iterable[Set[Hashable]]: ...


type StateValues = StateMapping | Partition | Iterable[object] | str
type EdgeValues = StateMapping | Iterable[object] | str
type Positions = StateMapping | tuple[str, str] | str

_COORDINATE_NAMES = (
    ("longitude", "latitude"),
    ("lon", "lat"),
    ("lng", "lat"),
    ("long", "lat"),
    ("x", "y"),
)
# WGS 84, NAD83 and ETRS89 by EPSG code, and the OGC and PROJ names for degrees.
_GEOGRAPHIC_CRS_PATTERN = re.compile(
    r"4326|4269|4258|crs84|longlat|latlong|^wgs ?84$", re.IGNORECASE
)
_MIN_LONGITUDE_SCALE = 0.01  # The cosine is 0 at a pole.


def resolve_state_values(
    G: ChainLike, chain: Snapshot, raw_values: StateValues, argument: str
) -> dict[Hashable, object]:
    """Return ``{state: value}`` for some or all states; sets become groups numbered from 0."""
    if isinstance(raw_values, str):
        return _read_attribute(
            G.nodes(data=True) if isinstance(G, nx.Graph) else None, raw_values, argument
        )
    if is_mapping(raw_values):
        values = dict(raw_values.items())
    elif isinstance(raw_values, Set):
        values = dict.fromkeys(raw_values, f"{len(raw_values):,} selected")
    else:
        items = _to_list(
            raw_values.sets if isinstance(raw_values, Partition) else raw_values, argument, "state"
        )
        sets = [item for item in items if isinstance(item, Set)]
        if len(sets) < len(items):
            return _zip_to_dict(list(chain.labels), items, argument, "states")
        values = {state: f"group {k}" for k, group in enumerate(sets) for state in group}
    chain.labels.get_indices(list(values))
    return values


def resolve_edge_values(
    G: ChainLike, chain: Snapshot, arcs: Arcs, raw_values: EdgeValues, argument: str
) -> np.ndarray:
    """Return an object array with the value of each of `arcs`, or None where it has none."""
    graph = G if isinstance(G, nx.Graph) else None
    if isinstance(raw_values, str):
        edges = graph and (((u, v), data) for u, v, data in graph.edges(data=True))
        values = _read_attribute(edges, raw_values, argument)
    elif is_mapping(raw_values):
        values = dict(raw_values.items())
    else:
        edge_order = list((graph or chain.to_networkx()).edges())
        values = _zip_to_dict(
            edge_order, _to_list(raw_values, argument, "(u, v)"), argument, "edges"
        )
    pairs = [key[:2] for key in values if isinstance(key, tuple) and len(key) in (2, 3)]
    if len(pairs) < len(values):
        raise InputError("must be keyed by edges, as (u, v)", argument=argument)
    endpoints = chain.labels.get_indices([state for pair in pairs for state in pair]).reshape(-1, 2)
    requested_keys = (endpoints if chain.directed else np.sort(endpoints)) @ (len(chain), 1)
    if not chain.directed:
        _require_symmetric(values, argument)
    arc_keys = arcs.get_row_indices().astype(np.int64) * len(chain) + arcs.indices
    # A result may include edges that are absent from the chain, such as those of weight 0.
    present_mask = np.isin(requested_keys, arc_keys)
    if len(pairs) and not present_mask.any():
        raise InputError(
            f"names no edge of the chain, only {format_items(pairs, 2)}", argument=argument
        )
    arc_values = np.full(len(arc_keys), None, object)
    arc_values[np.searchsorted(arc_keys, requested_keys[present_mask])] = np.fromiter(
        values.values(), object
    )[present_mask]
    return arc_values


def resolve_positions(
    G: ChainLike, chain: Snapshot, pos: Positions, states: np.ndarray
) -> np.ndarray:
    """Return an (n, 2) array of coordinates; `pos` must cover the state indices in `states`."""
    raw_positions: Mapping[Hashable, object]
    if isinstance(pos, tuple) and len(pos) == 2 and all(isinstance(name, str) for name in pos):
        x_values, y_values = (resolve_state_values(G, chain, name, "pos") for name in pos)
        raw_positions = {state: (x_values[state], y_values.get(state)) for state in x_values}
    elif isinstance(pos, str):
        raw_positions = resolve_state_values(G, chain, pos, "pos")
    elif is_mapping(pos):
        raw_positions = dict(pos.items())
    else:
        raise InputError(
            f"must be a dict of state: (x, y), or attribute names, not {type(pos).__name__}",
            argument="pos",
        )
    points = np.zeros((len(chain), 2))
    for node, state in zip(states.tolist(), chain.labels.take(states), strict=True):
        if state not in raw_positions:
            raise InputError(
                f"has no position for the state {format_value(state)}", argument="pos", state=state
            )
        if (point := _parse_point(raw_positions[state])) is None:
            raise InputError(
                f"for {format_value(state)} must be two finite numbers, "
                f"not {format_value(raw_positions[state])}",
                argument="pos",
                state=state,
            )
        points[node] = point
    return points


def get_node_coordinates(G: ChainLike) -> np.ndarray | None:
    """Return the coordinates stored on the nodes, or None unless every node has them.

    Pajek's y axis is flipped.
    """
    if not isinstance(G, nx.Graph):
        return None
    coordinates = []
    for _, data in G.nodes(data=True):
        point = _read_node_point(data)[1]
        if point is None:
            return None
        coordinates.append(point)
    points = np.array(coordinates)
    # Coordinates at which most nodes coincide are not a usable layout.
    if 2 * len(np.unique(points, axis=0)) < len(points):
        return None
    read_metadata = G.graph.get("read")
    return points * (
        1,
        -1 if isinstance(read_metadata, dict) and read_metadata.get("format") == "pajek" else 1,
    )


def compute_longitude_scale(G: ChainLike, pos: Positions | None, points: np.ndarray) -> float:
    """Return the length of a unit of x in units of y: the cosine of the mean latitude, or 1.

    `points` are geographic if their attribute names, or the ``crs`` of `G`, say so. `pos` is None
    for the coordinates stored on the nodes.
    """
    if not isinstance(G, nx.Graph) or np.abs(points[:, 1]).max() > 90:
        return 1.0
    stored_names, stored_point = _read_node_point(next(iter(G.nodes.values())))
    if isinstance(pos, tuple):
        names: object = tuple(name.lower() for name in pos)
    elif pos is None or stored_point == tuple(points[0]):
        names = stored_names
    else:
        return 1.0
    has_geographic_crs = _GEOGRAPHIC_CRS_PATTERN.search(str(G.graph.get("crs")))
    if names in _COORDINATE_NAMES[:-1] or (names in (("x", "y"), "pos") and has_geographic_crs):
        return max(float(np.cos(np.radians(points[:, 1].mean()))), _MIN_LONGITUDE_SCALE)
    return 1.0


def _require_symmetric(values: Mapping[Any, object], argument: str) -> None:
    """Raise InputError if the two directions of an undirected edge have different values."""
    for (u, v, *rest), value in values.items():
        if (reverse_value := values.get((v, u, *rest), value)) is not value and str(
            reverse_value
        ) != str(value):
            raise InputError(
                f"differs between {format_value((u, v))} and {format_value((v, u))}, "
                "which are the same undirected edge",
                "draw G.to_directed()",
                argument=argument,
            )


def _read_node_point(data: Mapping[Hashable, object]) -> tuple[object, tuple[float, float] | None]:
    """Return the names of a node's coordinate attributes, and the coordinates.

    GEXF nests them under ``viz.position`` and GML under ``graphics``.
    """
    viz, graphics = data.get("viz"), data.get("graphics")
    for container in (data, viz.get("position") if isinstance(viz, dict) else None, graphics):
        fields = (
            {str(k).lower(): v for k, v in container.items()} if isinstance(container, dict) else {}
        )
        for coordinate_names in _COORDINATE_NAMES:
            if set(coordinate_names) <= fields.keys():
                return coordinate_names, _parse_point([fields[name] for name in coordinate_names])
    return "pos", _parse_point(data.get("pos"))


def _parse_point(raw_point: object) -> tuple[float, float] | None:
    """Parse a pair or DOT's ``"x,y"``; return None if it is invalid or too large to square."""
    try:
        parts = raw_point.rstrip("!").split(",") if isinstance(raw_point, str) else raw_point
        x, y = map(float, parts)  # type: ignore[call-overload]
    except TypeError, ValueError, OverflowError:
        return None
    return (x, y) if abs(x) < 1e100 and abs(y) < 1e100 else None


def _read_attribute(
    items: Iterable[tuple[Hashable, Mapping[str, object]]] | None, key: str, argument: str
) -> dict[Hashable, object]:
    """Return the values of the attribute `key`, parsing strings if all of them are numbers."""
    if items is None:
        raise InputError(
            f"is {format_value(key)}, but only a networkx graph has attributes",
            "pass the values as a dict or a list",
            argument=argument,
        )
    data = dict(items)
    values = {item: fields[key] for item, fields in data.items() if key in fields}
    if not values:
        known_attributes = format_items(
            dict.fromkeys(field for fields in data.values() for field in fields), 8
        )
        remedies = [f"the attributes are {known_attributes}"] if known_attributes else []
        raise InputError(
            f"is {format_value(key)}, which is not an attribute", *remedies, argument=argument
        )
    for number_type in (int, float) if argument != "labels" else ():
        try:
            return {item: number_type(v) if isinstance(v, str) else v for item, v in values.items()}
        except ValueError:
            continue
    return values


def _to_list(raw_values: object, argument: str, key_description: str) -> list[object]:
    if not isinstance(raw_values, Iterable):
        raise InputError(
            f"must be a dict of {key_description}: value, a list or an attribute name, "
            f"not {format_value(raw_values)}",
            argument=argument,
        )
    return list(raw_values)


def _zip_to_dict(
    keys: list[Hashable], items: list[object], argument: str, noun: str
) -> dict[Hashable, object]:
    if len(items) != len(keys):
        raise InputError(
            f"has {len(items):,} values for {len(keys):,} {noun}", "pass a dict", argument=argument
        )
    return dict(zip(keys, items, strict=True))
