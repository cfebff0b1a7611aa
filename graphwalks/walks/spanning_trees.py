"""Random spanning trees by Wilson's algorithm (loop-erased random walks)."""

import networkx as nx
import numpy as np

from graphwalks.analysis.classes import require_irreducible
from graphwalks.analysis.derived import wrap_derived_chain
from graphwalks.core.chain import Chain, ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, InputError, suggest_options
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.rng import Seed, draw_key
from graphwalks.core.runner import PROGRESS_INDEX, Runner, Workers
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.splitmix import GOLDEN_GAMMA, derive_stream, scramble
from graphwalks.core.validation import check_count, check_size
from graphwalks.walks.dominators import compute_immediate_dominators
from graphwalks.walks.step import StepTable, choose_slot, get_step_table, resolve_slot

MAX_TREE_NODES = 10**8
"""The limit on the nodes of all trees of one call: some tens of GB as networkx graphs."""
_COST_PER_NODE = 50  # In the runner's operations: a grid takes about 10 serial steps a node.
# Up to this node count and weight ratio, pruning arcs by dominators does not save time.
_MAX_UNPRUNED_NODES = _MAX_UNPRUNED_WEIGHT_RATIO = 200
_STEPS_PER_CANCEL_CHECK = 1 << 16


def random_spanning_trees(
    G: ChainLike,
    count: int = 1,
    *,
    rng: Seed = None,
    weight: Weight = "weight",
    workers: Workers = None,
    progress: bool | None = None,
    max_steps: int = 2_000_000_000,
) -> list[nx.Graph] | list[Chain]:
    """Sample independent spanning trees by Wilson's algorithm.

    The probability of a tree is exactly proportional to the product of its edge weights.

    Parameters
    ----------
    G
        A connected undirected graph, or a `Chain` or matrix with symmetric weights.
    count
        The number of trees.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.
    workers
        A thread count, None for all available cores, or an Executor.
    progress
        Whether to show a progress bar; None shows one in a terminal or notebook.
    max_steps
        The step limit for each tree.

    Returns
    -------
    list
        Graphs whose edges carry their ``weight``, summed over parallel edges. If `G` is a `Chain`,
        each tree is a `Chain`, which is much faster to build.

    Raises
    ------
    ReducibleChainError
        If the graph is not connected.
    BudgetError
        If one tree takes more than `max_steps`, as when a cut has a tiny total weight.

    Examples
    --------
    >>> [tree.number_of_edges() for tree in gw.random_spanning_trees(nx.petersen_graph(), 2)]
    [9, 9]
    """
    chain = get_snapshot(G, weight)
    count = check_size("count", count, 0, max(MAX_TREE_NODES // len(chain), 1))
    step_limit, key = min(check_count("max_steps", max_steps, 1), 2**62), draw_key(rng)
    if chain.directed and chain.weights.find_asymmetric_pair():
        cause = "needs an undirected graph, or the same weight in both directions of each edge"
        raise InputError(cause, argument="random_spanning_trees")
    require_irreducible(chain, "random_spanning_trees")
    arcs = chain.weights.select(chain.weights.get_row_indices() != chain.weights.indices)
    root, node_count = int(arcs.sum_rows().argmax()), len(chain)
    pruned_arcs = arcs
    min_weight, max_weight = arcs.data.min(initial=np.inf), arcs.data.max(initial=0)
    if node_count > _MAX_UNPRUNED_NODES or max_weight > _MAX_UNPRUNED_WEIGHT_RATIO * min_weight:
        # A node's parent is never a node that it dominates. Removing those arcs skips long
        # excursions into paths and across low-weight bridges.
        dominators = compute_immediate_dominators(arcs, np.arange(node_count) == root)[0]
        tails = arcs.get_row_indices()
        pruned_arcs = arcs.select((dominators[arcs.indices] != tails) | (tails == root))
    pruned_chain = Snapshot(chain.labels, pruned_arcs)
    with Runner(workers, progress, label="spanning trees", unit="tree") as runner:
        batches = runner.run(
            _sample_batch,
            (get_step_table(pruned_chain), root, key, step_limit),
            count,
            cost=_COST_PER_NODE * node_count,
        )
    finished = [batch for batch in batches if batch is not None]
    if len(finished) < len(batches):
        raise BudgetError(
            f"a tree was unfinished after {step_limit:.2g} steps, as the walk mixes too slowly",
            suggest_options("raise {}", max_steps=...),
        )
    return [
        wrap_derived_chain(G, _build_tree(chain, arcs, parents))
        for batch in finished
        for parents in batch
    ]


def _build_tree(chain: Snapshot, arcs: Arcs, parents: np.ndarray) -> Snapshot:
    tails = arcs.get_row_indices()
    tree_mask = (parents[tails] == arcs.indices) | (parents[arcs.indices] == tails)
    return Snapshot(chain.labels, arcs.select(tree_mask), False, chain.continuous)


def _sample_batch(
    shared: tuple[StepTable, int, np.uint64, int], first: int, stop: int, cancel_flag: np.ndarray
) -> np.ndarray | None:
    table, root, key, max_steps = shared
    parents = np.empty((stop - first, len(table.offsets) - 1), np.uint32)
    in_tree = np.empty(parents.shape[1], np.bool_)
    finished = _run_wilson(
        tuple(table), (root, key, max_steps, first), parents, in_tree, cancel_flag
    )
    return parents if finished else None


@kernel
def _run_wilson(
    table: tuple[np.ndarray, ...],
    parameters: tuple[int, np.uint64, int, int],
    parents: np.ndarray,
    in_tree: np.ndarray,
    cancel_flag: np.ndarray,
) -> bool:
    """Fill each row of `parents` with a tree; return False if one exceeds `max_steps`.

    Storing only the last exit from each state erases the loops.
    """
    offsets, slots = table
    root, key, max_steps, first = parameters
    for tree in range(len(parents)):
        stream, steps = derive_stream(key, first + tree), 0
        for state in range(len(in_tree)):
            in_tree[state] = state == root
        parents[tree, root] = root
        for start in range(len(in_tree)):
            current = np.uint32(start)
            while not in_tree[current]:
                stream, steps = stream + GOLDEN_GAMMA, steps + 1
                slot, residual_bits = choose_slot(offsets, current, scramble(stream))
                next_state = resolve_slot(slots, slot, residual_bits)
                parents[tree, current], current = next_state, next_state
                if steps > max_steps or (
                    steps % _STEPS_PER_CANCEL_CHECK == 0 and is_cancelled(cancel_flag)
                ):
                    return False
            current = np.uint32(start)
            while not in_tree[current]:
                in_tree[current], current = True, parents[tree, current]
        cancel_flag[PROGRESS_INDEX] += 1
    return True
