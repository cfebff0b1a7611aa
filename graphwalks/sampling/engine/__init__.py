"""The model-independent drivers of sampling and counting.

`choose_scheme` selects the method with the strongest guarantee that the budget allows for a
`TargetDistribution`, and `draw_samples` runs it. A `SamplingPlan` comes from `make_cftp_plan`
(exact), `make_forward_plan` (a proven mixing time bound) or `make_heuristic_plan` (MCMC
diagnostics). `estimate_log_mean` averages unbiased estimates of a count.
"""

from graphwalks.sampling.engine.coupling_from_the_past import make_cftp_plan
from graphwalks.sampling.engine.diagnostics import (
    compute_r_hat,
    make_heuristic_plan,
    select_monitored_nodes,
)
from graphwalks.sampling.engine.dispatch import (
    DEFAULT_EXACT_STEPS,
    MAX_EXACT_STEPS,
    QUICK_EXACT_STEPS,
    ExactPart,
    TargetDistribution,
    choose_scheme,
    draw_samples,
    find_guaranteed_plan,
    require_solved,
)
from graphwalks.sampling.engine.estimator import (
    CountEstimator,
    LogMean,
    estimate_log_mean,
    tune_resolution,
)
from graphwalks.sampling.engine.plans import (
    MAX_STEPS,
    MAX_STEPS_REMEDY,
    BlockFunction,
    SamplingContext,
    SamplingPlan,
    make_forward_plan,
    open_sampling_context,
)

__all__ = [
    "DEFAULT_EXACT_STEPS",
    "MAX_EXACT_STEPS",
    "MAX_STEPS",
    "MAX_STEPS_REMEDY",
    "QUICK_EXACT_STEPS",
    "BlockFunction",
    "CountEstimator",
    "ExactPart",
    "LogMean",
    "SamplingContext",
    "SamplingPlan",
    "TargetDistribution",
    "choose_scheme",
    "compute_r_hat",
    "draw_samples",
    "estimate_log_mean",
    "find_guaranteed_plan",
    "make_cftp_plan",
    "make_forward_plan",
    "make_heuristic_plan",
    "open_sampling_context",
    "require_solved",
    "select_monitored_nodes",
    "tune_resolution",
]
