"""PCCA+: fuzzy memberships of maximum crispness in the subspace of the slowest modes.

References
----------
Deuflhard and Weber, Robust Perron cluster analysis in conformation dynamics, Linear Algebra Appl.
398 (2005).
Röblitz and Weber, Fuzzy spectral clustering by PCCA+, Adv. Data Anal. Classif. 7 (2013).
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr
lazy from scipy.optimize import linprog

from graphwalks.core.blas_threads import limit_blas_threads

_MEMBERSHIP_ATOL = 1e-4  # Smaller negative memberships or crispness gains end the optimization.
_MAJORITY_MEMBERSHIP = 0.51  # A state with this membership is assigned to the set.
_MAX_LINEAR_PROGRAMS = 60  # A few sets need at most about 25.
_MAX_OPTIMIZED_SETS = 20  # A linear program with 20**2 unknowns takes about a second.


@limit_blas_threads()
def compute_memberships(modes: np.ndarray, pi: np.ndarray) -> np.ndarray:
    """Compute a row of memberships per state; the columns span the constants and `modes`."""
    points = np.column_stack([np.full(len(pi), len(pi) ** -0.5), modes])
    set_count = points.shape[1]
    # Inner simplex algorithm: each vertex is the point farthest from the span of the previous ones.
    vertices = qr(points.T, mode="r", pivoting=True)[1][:set_count]
    inner_memberships = points @ np.linalg.inv(points[vertices])
    best = _make_feasible(inner_memberships)
    if inner_memberships.min() > -_MEMBERSHIP_ATOL or set_count > _MAX_OPTIMIZED_SETS:
        return best
    return _maximize_crispness(best, pi, vertices)


def _make_feasible(memberships: np.ndarray) -> np.ndarray:
    """Translate each face of the simplex outward until it contains every point."""
    shifted = memberships - memberships.min(axis=0)
    return shifted / shifted.sum(axis=1, keepdims=True)


def _maximize_crispness(initial: np.ndarray, pi: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Maximize crispness by sequential linear programming; by convexity, tangents are lower bounds.

    The unknown is the matrix that transforms the columns of `initial`. A state's nonnegativity
    constraint is added only once it is violated, since few ever are.
    """
    set_count, best = initial.shape[1], initial
    constrained_states = [{*vertices, initial[:, j].argmin()} for j in range(set_count)]
    sum_constraints = sp.hstack([sp.eye_array(set_count)] * set_count)
    # With too many sets, the optimum would empty one, so each set must keep its vertex.
    vertex_constraints = sp.block_diag([sp.coo_array(initial[[vertex]]) for vertex in vertices])
    min_memberships = np.minimum(initial[vertices].diagonal(), _MAJORITY_MEMBERSHIP)
    crispness, gradient = _compute_crispness(best, pi, initial)
    for _ in range(_MAX_LINEAR_PROGRAMS):
        faces = sp.block_diag(
            [sp.coo_array(initial[sorted(states)]) for states in constrained_states]
        )
        inequalities = (
            -sp.vstack([faces, vertex_constraints]),
            -np.append(np.zeros(faces.shape[0]), min_memberships),
        )
        program = linprog(
            -gradient.T.ravel(), *inequalities, sum_constraints, np.ones(set_count), (None, None)
        )
        if not program.success:
            break
        memberships = initial @ program.x.reshape(set_count, set_count).T
        for states, column in zip(constrained_states, memberships.T, strict=True):
            lowest_states = np.argpartition(column, set_count - 1)[:set_count]
            states.update(lowest_states[column[lowest_states] < 0])
        candidate, previous_crispness = _make_feasible(memberships), crispness
        if len(np.unique(candidate.argmax(axis=1))) == set_count:
            candidate_crispness, candidate_gradient = _compute_crispness(candidate, pi, initial)
            if candidate_crispness > crispness:
                best, crispness, gradient = candidate, candidate_crispness, candidate_gradient
        if (
            memberships.min() > -_MEMBERSHIP_ATOL
            and crispness < previous_crispness + _MEMBERSHIP_ATOL
        ):
            break
    return best


def _compute_crispness(
    memberships: np.ndarray, pi: np.ndarray, initial: np.ndarray
) -> tuple[float, np.ndarray]:
    """Compute the crispness and its gradient with respect to the transformation matrix."""
    masses = pi @ memberships + 1e-300
    means = pi @ memberships**2 / masses
    return float(means.sum()), (initial.T * pi) @ (2 * memberships - means) / masses
