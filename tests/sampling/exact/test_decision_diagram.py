"""Exact counts, marginals and samples against brute force, recurrences and closed forms."""

import math
from fractions import Fraction
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.sampling import NoSolutionError, coloring_marginals, independent_set_marginals
from tests.sampling.oracles import (
    assert_distribution,
    compute_coloring_weights,
    compute_marginals,
    compute_set_weights,
    make_random_lists,
    make_regular_graph,
)


def count_sets_recursively(G, fugacity=1):
    """Compute the partition function by branching on a node and factoring over components."""
    cache = {}

    def count_connected(nodes):
        if nodes not in cache:
            node = max(nodes, key=lambda v: len(nodes & G[v].keys()))
            excluded_weight, included_weight = (
                count_subgraph(nodes - {node}),
                count_subgraph(nodes - {node} - G[node].keys()),
            )
            cache[nodes] = excluded_weight + fugacity * included_weight
        return cache[nodes]

    def count_subgraph(nodes):
        return math.prod(
            count_connected(frozenset(c)) for c in nx.connected_components(G.subgraph(nodes))
        )

    return count_subgraph(G)


def compute_tree_log_count(T):
    log_occupied, log_vacant = dict.fromkeys(T, 0.0), dict.fromkeys(T, 0.0)
    for parent, child in reversed(list(nx.bfs_edges(T, 0))):
        log_occupied[parent] += log_vacant[child]
        log_vacant[parent] += np.logaddexp(log_occupied[child], log_vacant[child])
    return np.logaddexp(log_occupied[0], log_vacant[0])


@pytest.mark.parametrize("seed", range(40))
def test_lists_against_brute_force(seed):
    G, colors = nx.gnp_random_graph(6, 0.2 + seed % 5 / 10, seed=seed), 3 + seed % 3
    allowed = make_random_lists(G, colors, seed)
    if not (weights := compute_coloring_weights(G, colors, allowed)):
        for function in (gw.count_colorings, coloring_marginals):
            with pytest.raises(NoSolutionError) as caught:
                function(G, colors, allowed=allowed)
            assert caught.value.state in G
        return
    assert gw.count_colorings(G, colors, allowed=allowed).value == len(weights)
    actual = list(coloring_marginals(G, colors, allowed=allowed).values())
    assert np.array(actual) == pytest.approx(compute_marginals(weights, colors), rel=1e-12, abs=0)
    assert_distribution(
        gw.sample_colorings(G, colors, 12 * len(weights), allowed=allowed, rng=0), weights
    )


@pytest.mark.parametrize("seed", range(12))
def test_fugacities_against_brute_force(seed):
    G = nx.gnp_random_graph(10, 0.1 + seed / 20, seed=seed)
    choices = [0, 1, 2, 7, 10**15] if seed % 2 else [0, 1e-25, 0.3, 5, 1e30]
    fugacity = {
        v: choices[k] for v, k in enumerate(np.random.default_rng(seed).integers(5, size=8))
    }
    weights = compute_set_weights(G, fugacity)
    total, count = sum(weights.values()), gw.count_independent_sets(G, fugacity=fugacity)
    assert count.value == (total if seed % 2 else pytest.approx(total, rel=1e-12))
    actual = list(independent_set_marginals(G, fugacity=fugacity).values())
    assert actual == pytest.approx(compute_marginals(weights, 2)[:, 1], rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(4))
def test_chromatic_polynomials(seed):
    G = nx.gnm_random_graph(7, 10 + seed, seed=seed)
    # Whitney's expansion: each edge subset contributes (-1) ** size * colors ** component_count.
    subgraph_terms = [
        (len(edges), 7 - len(nx.Graph(edges)) + nx.number_connected_components(nx.Graph(edges)))
        for size in range(G.size() + 1)
        for edges in map(list, combinations(G.edges, size))
    ]
    for colors in (1, 2, 3, 4, 7, 200, 10**6):
        expected_count = sum(
            (-1) ** size * colors**component_count for size, component_count in subgraph_terms
        )
        assert gw.count_colorings(G, colors).value == expected_count


@pytest.mark.parametrize(
    "G",
    [
        nx.gnp_random_graph(150, 0.85, seed=0),
        nx.barabasi_albert_graph(45, 2, seed=0),
        nx.les_miserables_graph(),
        nx.disjoint_union_all([make_regular_graph(3, 20), nx.star_graph(70), nx.wheel_graph(40)]),
    ],
)
def test_integer_set_counts_match_recursion(G):
    assert gw.count_independent_sets(G, fugacity=1000).value == count_sets_recursively(G, 1000)


def test_masks_of_many_words():
    n, colors = 300, 4
    wheel = colors * ((colors - 2) ** n + (colors - 2))
    assert gw.count_colorings(nx.wheel_graph(n + 1), colors).value == wheel
    pinned = gw.count_colorings(nx.wheel_graph(n + 1), colors, allowed={7: [0, 1], 0: [0, 1, 2]})
    # Of its three colors, node 7 may take one if the hub has color 0 or 1, and two if it has color
    # 2.
    assert pinned.value == Fraction(wheel, colors) * Fraction(1 + 1 + 2, 3)
    G = nx.complete_bipartite_graph(200, 230)
    assert gw.count_independent_sets(G).value == 2**200 + 2**230 - 1
    assert gw.count_colorings(G, 3).value == 3 * (2**200 + 2**230) - 6
    samples, (u, v) = gw.sample_colorings(G, 4, 20, rng=0), np.transpose(G.edges)
    assert samples.method == "enumeration" and (samples.array[:, u] != samples.array[:, v]).all()


def test_two_colorings_are_counted_at_any_treewidth():
    G = nx.bipartite.random_graph(600, 600, 0.01, seed=0)
    assert gw.count_colorings(G, 2).value == 2 ** nx.number_connected_components(G)


@pytest.mark.parametrize("T", [nx.random_labeled_tree(20_000, seed=0), nx.star_graph(20_000)])
def test_large_trees(T):
    count = gw.count_independent_sets(T)
    assert count.guarantee == "exact"
    assert count.log_value == pytest.approx(compute_tree_log_count(T), rel=1e-12)
    allowed = {v: [0, 1, 2] for v in T} | {0: 0}
    count = gw.count_colorings(T, 5, allowed=allowed)
    assert count.log_value == pytest.approx((len(T) - 1) * math.log(2), rel=1e-12)


def test_scaled_arithmetic_beyond_float_range():
    G = nx.complete_bipartite_graph(5, 1500)
    fugacity = dict.fromkeys(range(5), 2.0**300)
    assert independent_set_marginals(G, fugacity=fugacity)[0] == pytest.approx(0.5, rel=1e-12)
    count = gw.count_independent_sets(G, fugacity=fugacity)
    assert count.log_value == pytest.approx(1501 * math.log(2), rel=1e-14)


def test_identical_components_have_exact_counts_and_independent_samples():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(10, 10))
    G = nx.disjoint_union_all([grid] * 3)
    assert gw.count_independent_sets(G).value == 2030049051145980050**3
    weighted_count = gw.count_independent_sets(grid, fugacity={0: 2}).value
    assert (
        gw.count_independent_sets(G, fugacity={100: 2}).value
        == weighted_count * 2030049051145980050**2
    )
    rows = gw.sample_independent_sets(G, 3000, method="enumeration", rng=0).array
    corner = independent_set_marginals(grid)[0]
    single = {0: 1 - corner, 1: corner}
    assert_distribution(
        rows[:, [0, 200]], {(a, b): single[a] * single[b] for a in single for b in single}
    )


@pytest.mark.parametrize("seed", range(3))
def test_many_small_components_with_their_nodes_interleaved(seed):
    rng = np.random.default_rng(seed)
    shapes = [nx.gnp_random_graph(1 + item % 4, 0.7, seed=item) for item in range(8)]
    union = nx.disjoint_union_all(shapes[item] for item in rng.integers(8, size=150))
    G = nx.empty_graph(rng.permutation(len(union)).tolist())
    G.add_edges_from(union.edges)
    components = [nx.Graph(G.subgraph(item)) for item in nx.connected_components(G)]
    fugacity = {v: 2 for v in G if rng.random() < 0.2}
    allowed = {v: range(1, 5) for v in fugacity}
    sets = [compute_set_weights(component, fugacity) for component in components]
    colorings = [len(compute_coloring_weights(component, 5, allowed)) for component in components]
    total = math.prod(sum(item.values()) for item in sets)
    assert gw.count_independent_sets(G, fugacity=fugacity).value == total
    assert gw.count_colorings(G, 5, allowed=allowed).value == math.prod(colorings)
    actual = independent_set_marginals(G, fugacity=fugacity)
    for component, weights in zip(components, sets, strict=True):
        assert [actual[v] for v in component] == pytest.approx(
            compute_marginals(weights, 2)[:, 1], rel=1e-12
        )
    for item in gw.sample_colorings(G, 5, 20, allowed=allowed, rng=0):
        assert all(item[u] != item[v] for u, v in G.edges) and all(item[v] for v in allowed)


def test_fixed_size_sampling_when_chain_diagram_is_too_large():
    T = nx.random_labeled_tree(3000, seed=0)
    independence_number = len(T) - len(nx.bipartite.maximum_matching(T)) // 2
    for size in (700, independence_number):
        samples = gw.sample_independent_sets(T, 3, size=size, method="enumeration", rng=0)
        assert all(len(members) == size and not T.subgraph(members).size() for members in samples)
    with pytest.raises(NoSolutionError):
        gw.sample_independent_sets(T, 1, size=independence_number + 1, method="enumeration")


def test_marginals_are_exact_or_raise():
    G = make_regular_graph(4, 400)
    assert coloring_marginals(G, 4)[0] == [0.25] * 4
    with pytest.raises(gw.TooLargeError, match="marginals of samples"):
        independent_set_marginals(G)
    with pytest.raises(NoSolutionError):
        coloring_marginals(nx.cycle_graph(5), 2)


def test_real_graphs(real_data):
    def read_graph(name):
        return gw.read(real_data / "graphs" / name)

    dolphins = gw.count_colorings(read_graph("dolphins.gml"), 5)
    assert type(dolphins.value) is int and f"{dolphins.value:.12e}" == "6.400259746594e+24"
    coauthors = read_graph("ca-netscience.mtx")
    # The logarithm of the count by Ganak 2.9.
    assert math.log(gw.count_independent_sets(coauthors).value) == pytest.approx(
        161.87761691082835, rel=1e-15
    )
    assert gw.count_colorings(coauthors, 9).guarantee == "exact"
    grid = read_graph("PowerGrid.gml")
    exact = gw.count_independent_sets(grid)
    low, high = gw.count_independent_sets(
        grid, method="annealing", epsilon=0.5, rng=0
    ).log_confidence_interval(0.9999)
    assert exact.guarantee == "exact" and low < exact.log_value < high
