"""The error budget for `RTOL`: each entry of a result has a relative error of at most 1e-9.

Sums and products of positive numbers do not amplify relative errors, and each method either uses
only those or verifies its result componentwise. The errors of successive stages therefore add:

- a stationary vector or expected visits: `SOLVE_RTOL`;
- hitting times and probabilities: `SOLVE_RTOL` for the weights, and `SOLVE_RTOL` again;
- a transient distribution: `PROJECTION_RTOL` for projection steps, `STEADY_STATE_RTOL` for
  steady-state detection, and `SOLVE_RTOL` for the limiting distribution;
- an eigenvalue: `EIGENVALUE_RTOL`, and twice `SOLVE_RTOL` where it comes from an inverse.

That leaves at least 1e-10 for rounding, which is about 1e-14 in elimination and in squaring.
"""

RTOL = 1e-9
SOLVE_RTOL = 2e-10
PROJECTION_RTOL = 4e-10
STEADY_STATE_RTOL = 2e-10
EIGENVALUE_RTOL = 5e-10
TIE_RTOL = 1e-12  # Slack in threshold tests, so that rounding cannot add a step.
# RTOL does not apply to smaller entries, since floats are subnormal below 2e-308.
UNDERFLOW_THRESHOLD = 1e-300
