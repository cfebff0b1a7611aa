"""Quantities computed for every node or edge of a network at once."""

from graphwalks.analysis.networks.electrical import (
    edge_resistances,
    random_walk_betweenness,
    random_walk_edge_betweenness,
)
from graphwalks.analysis.networks.estimates import (
    estimate_edge_resistances,
    estimate_mean_hitting_times,
    estimate_random_walk_betweenness,
)
from graphwalks.analysis.networks.metastable import MetastableSets, metastable_sets
from graphwalks.analysis.networks.sensitivity import sensitivity
from graphwalks.analysis.networks.transition_paths import Route, likeliest_paths, reactive_flux

__all__ = [
    "MetastableSets",
    "Route",
    "edge_resistances",
    "estimate_edge_resistances",
    "estimate_mean_hitting_times",
    "estimate_random_walk_betweenness",
    "likeliest_paths",
    "metastable_sets",
    "random_walk_betweenness",
    "random_walk_edge_betweenness",
    "reactive_flux",
    "sensitivity",
]
