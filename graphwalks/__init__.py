"""Markov chains and random walks on networkx graphs.

Each public name is imported on first use, which keeps ``import graphwalks`` fast.
"""

lazy from graphwalks import (
    martingales,
    models,
    montecarlo,
    processes,
    queues,
    rational,
    sampling,
    sat,
)
lazy from graphwalks.analysis.bottleneck import Bottleneck, bottleneck
lazy from graphwalks.analysis.classes import Classification, CommunicatingClass, classify
lazy from graphwalks.analysis.commute import (
    HittingTimeMatrix,
    commute_time,
    effective_resistance,
    hitting_time_matrix,
    kemeny_constant,
    mean_hitting_times,
)
lazy from graphwalks.analysis.continuous import (
    from_jump_chain,
    holding_rates,
    jump_chain,
    to_continuous,
    to_discrete,
    uniformize,
)
lazy from graphwalks.analysis.dataframes import (
    distributions_at,
    fundamental_matrix,
    transition_matrix,
)
lazy from graphwalks.analysis.derived import transition_graph
lazy from graphwalks.analysis.evolution import distribution_at
lazy from graphwalks.analysis.first_passage import FirstPassage, first_passage
lazy from graphwalks.analysis.hitting import (
    absorption_probabilities,
    hitting_probabilities,
    hitting_times,
    removal_effects,
)
lazy from graphwalks.analysis.mixing import distance_to_stationarity, mixing_time
lazy from graphwalks.analysis.mixing_bounds import (
    MixingBounds,
    boosted_mixing_time,
    column_minima,
    mixing_time_bounds,
)
lazy from graphwalks.analysis.networks import (
    MetastableSets,
    Route,
    edge_resistances,
    estimate_edge_resistances,
    estimate_mean_hitting_times,
    estimate_random_walk_betweenness,
    likeliest_paths,
    metastable_sets,
    random_walk_betweenness,
    random_walk_edge_betweenness,
    reactive_flux,
    sensitivity,
)
lazy from graphwalks.analysis.networks.estimates import ScaleEstimate
lazy from graphwalks.analysis.networks.pagerank import pagerank, personalized_pageranks
lazy from graphwalks.analysis.quasi_stationary import quasi_stationary_distribution
lazy from graphwalks.analysis.rewards import expected_reward, expected_visits
lazy from graphwalks.analysis.rules import from_rule
lazy from graphwalks.analysis.spectrum import relaxation_time, spectral_gap
lazy from graphwalks.analysis.stationary import (
    cut_flow,
    entropy_rate,
    is_reversible,
    limiting_distribution,
    return_times,
    stationary_distribution,
    stationary_distributions,
)
lazy from graphwalks.analysis.total_variation import maximal_coupling, total_variation
lazy from graphwalks.analysis.transforms import censor, largest_component, lazy, lump, reverse
lazy from graphwalks.core.chain import Chain
lazy from graphwalks.core.conversion.constructors import from_generator, from_matrix
lazy from graphwalks.core.errors import (
    BudgetError,
    ConvergenceError,
    FileFormatError,
    GraphwalksError,
    InputError,
    PeriodicChainError,
    ReducibleChainError,
    Remedy,
    TooLargeError,
    UnknownStateError,
)
lazy from graphwalks.core.estimate import Bounds, Estimate, Interval, SkewedEstimate
lazy from graphwalks.core.named_bounds import NamedBounds
lazy from graphwalks.core.sample_paths import SamplePath
lazy from graphwalks.core.states import Labels
lazy from graphwalks.fitting import (
    BootstrapBand,
    BootstrapEstimate,
    ChainTest,
    OrderSelection,
    bootstrap,
    fit,
    fit_events,
    fit_intervals,
    homogeneity_test,
    log_likelihood,
    markov_test,
    select_order,
)
lazy from graphwalks.io.reading import read
lazy from graphwalks.io.tables.sequences import Sequences, read_sequences
lazy from graphwalks.io.writing import write
lazy from graphwalks.plot import (
    ChainAnimation,
    animate_chain,
    plot_chain,
    plot_condensation,
    plot_cover_time,
    plot_distribution,
    plot_matrix,
    plot_mixing,
    plot_sample,
    plot_spectrum,
    plot_walk,
    to_dot,
    to_tikz,
)
lazy from graphwalks.report import Report, analyze
lazy from graphwalks.sampling import (
    NoSolutionError,
    coloring_chain,
    count_colorings,
    count_independent_sets,
    coupling_time,
    independent_set_chain,
    metropolis,
    metropolis_hastings,
    sample_colorings,
    sample_independent_sets,
)
lazy from graphwalks.walks.cover import (
    CoverTime,
    QuantileEstimate,
    cover_time,
    cover_time_bounds,
    estimate_coverage,
    exact_cover_time,
)
lazy from graphwalks.walks.meeting import estimate_meeting_time
lazy from graphwalks.walks.paths import random_walk, random_walks
lazy from graphwalks.walks.reachability import Reachability, reachable
lazy from graphwalks.walks.spanning_trees import random_spanning_trees
lazy from graphwalks.walks.strategies import Node2Vec, NonBacktracking, Restart, Teleport
lazy from graphwalks.walks.timed import TimedWalk, timed_walk

__all__ = [
    "BootstrapBand",
    "BootstrapEstimate",
    "Bottleneck",
    "Bounds",
    "BudgetError",
    "Chain",
    "ChainAnimation",
    "ChainTest",
    "Classification",
    "CommunicatingClass",
    "ConvergenceError",
    "CoverTime",
    "Estimate",
    "FileFormatError",
    "FirstPassage",
    "GraphwalksError",
    "HittingTimeMatrix",
    "InputError",
    "Interval",
    "Labels",
    "MetastableSets",
    "MixingBounds",
    "NamedBounds",
    "NoSolutionError",
    "Node2Vec",
    "NonBacktracking",
    "OrderSelection",
    "PeriodicChainError",
    "QuantileEstimate",
    "Reachability",
    "ReducibleChainError",
    "Remedy",
    "Report",
    "Restart",
    "Route",
    "SamplePath",
    "ScaleEstimate",
    "Sequences",
    "SkewedEstimate",
    "Teleport",
    "TimedWalk",
    "TooLargeError",
    "UnknownStateError",
    "absorption_probabilities",
    "analyze",
    "animate_chain",
    "boosted_mixing_time",
    "bootstrap",
    "bottleneck",
    "censor",
    "classify",
    "coloring_chain",
    "column_minima",
    "commute_time",
    "count_colorings",
    "count_independent_sets",
    "coupling_time",
    "cover_time",
    "cover_time_bounds",
    "cut_flow",
    "distance_to_stationarity",
    "distribution_at",
    "distributions_at",
    "edge_resistances",
    "effective_resistance",
    "entropy_rate",
    "estimate_coverage",
    "estimate_edge_resistances",
    "estimate_mean_hitting_times",
    "estimate_meeting_time",
    "estimate_random_walk_betweenness",
    "exact_cover_time",
    "expected_reward",
    "expected_visits",
    "first_passage",
    "fit",
    "fit_events",
    "fit_intervals",
    "from_generator",
    "from_jump_chain",
    "from_matrix",
    "from_rule",
    "fundamental_matrix",
    "hitting_probabilities",
    "hitting_time_matrix",
    "hitting_times",
    "holding_rates",
    "homogeneity_test",
    "independent_set_chain",
    "is_reversible",
    "jump_chain",
    "kemeny_constant",
    "largest_component",
    "lazy",
    "likeliest_paths",
    "limiting_distribution",
    "log_likelihood",
    "lump",
    "markov_test",
    "martingales",
    "maximal_coupling",
    "mean_hitting_times",
    "metastable_sets",
    "metropolis",
    "metropolis_hastings",
    "mixing_time",
    "mixing_time_bounds",
    "models",
    "montecarlo",
    "pagerank",
    "personalized_pageranks",
    "plot_chain",
    "plot_condensation",
    "plot_cover_time",
    "plot_distribution",
    "plot_matrix",
    "plot_mixing",
    "plot_sample",
    "plot_spectrum",
    "plot_walk",
    "processes",
    "quasi_stationary_distribution",
    "queues",
    "random_spanning_trees",
    "random_walk",
    "random_walk_betweenness",
    "random_walk_edge_betweenness",
    "random_walks",
    "rational",
    "reachable",
    "reactive_flux",
    "read",
    "read_sequences",
    "relaxation_time",
    "removal_effects",
    "return_times",
    "reverse",
    "sample_colorings",
    "sample_independent_sets",
    "sampling",
    "sat",
    "select_order",
    "sensitivity",
    "spectral_gap",
    "stationary_distribution",
    "stationary_distributions",
    "timed_walk",
    "to_continuous",
    "to_discrete",
    "to_dot",
    "to_tikz",
    "total_variation",
    "transition_graph",
    "transition_matrix",
    "uniformize",
    "write",
]
