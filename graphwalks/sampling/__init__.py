"""MCMC and exact sampling and counting of independent sets and colorings; Metropolis chains."""

lazy from graphwalks.sampling.bounds import (
    coloring_mixing_bound,
    contraction_bound,
    edge_product_samples,
    fixed_size_mixing_bound,
    hypercube_mixing_bound,
    shuffle_mixing_bound,
)
lazy from graphwalks.sampling.colorings import TooFewColorsError
lazy from graphwalks.sampling.counting import count_colorings, count_independent_sets
lazy from graphwalks.sampling.marginals import coloring_marginals, independent_set_marginals
lazy from graphwalks.sampling.metropolis_chains import metropolis, metropolis_hastings
lazy from graphwalks.sampling.results import Count, NoSolutionError, Samples
lazy from graphwalks.sampling.samplers import sample_colorings, sample_independent_sets
lazy from graphwalks.sampling.textbook.coupling_times import (
    CouplingTime,
    coupling_time,
    trace_coupling_distance,
)
lazy from graphwalks.sampling.textbook.couplings import (
    Coupling,
    coloring_coupling,
    fixed_size_coupling,
    hypercube_coupling,
    shuffle_coupling,
)
lazy from graphwalks.sampling.textbook.single_site import (
    ColoringSteps,
    FixedSizeSteps,
    IndependentSetSteps,
)
lazy from graphwalks.sampling.textbook.transition_graphs import (
    coloring_chain,
    independent_set_chain,
)
lazy from graphwalks.sampling.trace import Trace

__all__ = [
    "ColoringSteps",
    "Count",
    "Coupling",
    "CouplingTime",
    "FixedSizeSteps",
    "IndependentSetSteps",
    "NoSolutionError",
    "Samples",
    "TooFewColorsError",
    "Trace",
    "coloring_chain",
    "coloring_coupling",
    "coloring_marginals",
    "coloring_mixing_bound",
    "contraction_bound",
    "count_colorings",
    "count_independent_sets",
    "coupling_time",
    "edge_product_samples",
    "fixed_size_coupling",
    "fixed_size_mixing_bound",
    "hypercube_coupling",
    "hypercube_mixing_bound",
    "independent_set_chain",
    "independent_set_marginals",
    "metropolis",
    "metropolis_hastings",
    "sample_colorings",
    "sample_independent_sets",
    "shuffle_coupling",
    "shuffle_mixing_bound",
    "trace_coupling_distance",
]
