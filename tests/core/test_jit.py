"""Tests of kernels with JIT disabled, with a corrupt cache, and of the intrinsics."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from graphwalks.core.jit import count_trailing_zeros, kernel, multiply_high

ALL_KERNELS_SCRIPT = """
import json, networkx as nx, numpy as np, graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.solvers.linear.multilevel import solve_stationary_by_aggregation

G, grid = nx.karate_club_graph(), nx.grid_2d_graph(21, 21)
directed = nx.gnp_random_graph(620, 0.02, seed=0, directed=True)
steep = gw.from_rule(0, lambda k: {min(k + 1, 9): 1e-90, max(k - 2, 0): 1})
multilevel_weights = solve_stationary_by_aggregation(get_snapshot(nx.grid_2d_graph(19, 19)).rates)
print(json.dumps({
    "dense": gw.hitting_times(nx.path_graph(110), 0)[109],
    "sparse": gw.kemeny_constant(grid),
    "extended range": gw.stationary_distribution(steep)[3] * 1e270,
    "Gauss-Seidel": gw.stationary_distribution(directed)[0],
    "multilevel": multilevel_weights[0] / multilevel_weights.sum(),
    "Lanczos": gw.spectral_gap(grid, absolute=False),
    "steps": gw.distribution_at(grid, (0, 0), 6)[1, 1],
    "walk": list(gw.random_walk(G, 0, 50, rng=1)),
    "cover": gw.cover_time(nx.petersen_graph(), 0, trials=40, rng=1).value,
    "exact cover": gw.exact_cover_time(nx.cycle_graph(5), 0),
    "sets": [sorted(each) for each in gw.sample_independent_sets(G, 3, rng=1)][0],
}))
"""

PERIOD_SCRIPT = """
import logging, sys, graphwalks as gw
logging.basicConfig(stream=sys.stdout)
logging.getLogger("graphwalks.compile").setLevel("INFO")
print(gw.classify([[0, 1], [1, 0]]).classes[0].period)
"""


def run_python(code, **environment):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    completed = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True
    )
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.strip()


def test_interpreted_results_match_compiled_results():
    compiled = json.loads(run_python(ALL_KERNELS_SCRIPT))
    interpreted = json.loads(run_python(ALL_KERNELS_SCRIPT, NUMBA_DISABLE_JIT="1"))
    for name, expected in compiled.items():
        assert interpreted[name] == pytest.approx(expected, rel=1e-9), name


def test_corrupt_cache_is_recompiled_and_rewritten(tmp_path):
    def zero_machine_code(data):
        start = data.index(b"ELF" if b"ELF" in data else data[500:510]) + 200
        return data[:start] + bytes(300) + data[start + 300 :]

    run_python(PERIOD_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path))
    for suffix, corrupt in [
        ("nbi", lambda data: b""),
        ("nbc", lambda data: data[:99]),
        ("nbc", zero_machine_code),
    ]:
        for path in tmp_path.rglob(f"*.{suffix}"):
            path.write_bytes(corrupt(path.read_bytes()))
        output = run_python(PERIOD_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path))
        assert "compiling" in output and output.endswith("\n2")
    assert run_python(PERIOD_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)) == "2"


def test_bit_instructions():
    @kernel
    def apply_intrinsics(word):
        return multiply_high(word, word), count_trailing_zeros(word)

    for word, zeros in [(0, 64), (1, 0), (3 << 40, 40), (2**64 - 2, 1)]:
        assert apply_intrinsics(np.uint64(word)) == (word * word >> 64, zeros)


TIERED_KERNELS_SCRIPT = """
import logging, os, sys, networkx as nx, numpy as np, graphwalks as gw
from graphwalks.core.jit import compiler

compiler._MAX_INTERPRETED_OPERATIONS = float(os.environ["MAX_OPERATIONS"])
logging.basicConfig(stream=sys.stdout)
logging.getLogger("graphwalks.compile").setLevel(os.environ["LOG_LEVEL"])
graphs = [nx.karate_club_graph(), nx.star_graph(70), nx.wheel_graph(36), nx.grid_2d_graph(2, 20)]
graphs += [nx.complete_bipartite_graph(2, 66), nx.complete_graph(9), nx.empty_graph(3)]
for G in graphs + [nx.gnm_random_graph(10, 15, seed) for seed in range(2)]:
    fugacity = dict(zip(G, np.geomspace(1e-20, 1e20, len(G)).tolist()))
    allowed = {node: range(index % 3, 40) for index, node in enumerate(G)}
    exact = {"method": "enumeration", "rng": 0}
    print(gw.count_independent_sets(G, **exact).value, gw.count_colorings(G, 300, **exact).value)
    print(gw.sample_independent_sets(G, 4, fugacity=fugacity, **exact).array.tolist())
    if len(G) < 20:
        print(gw.sample_colorings(G, 40, 4, allowed=allowed, **exact).array.tolist())
    print(gw.sample_colorings(G, 9, 4, **exact).array.tolist())
"""


def test_tiered_kernels_give_identical_results_in_both_tiers(tmp_path):
    compiled = run_python(TIERED_KERNELS_SCRIPT, MAX_OPERATIONS="-1", LOG_LEVEL="ERROR")
    interpreted = run_python(
        TIERED_KERNELS_SCRIPT, MAX_OPERATIONS="inf", LOG_LEVEL="INFO", NUMBA_CACHE_DIR=str(tmp_path)
    ).splitlines()
    assert not any("_build_layer_arrays" in line for line in interpreted)
    assert [line for line in interpreted if "compiling" not in line] == compiled.splitlines()


INTERRUPT_SCRIPT = """
import signal, graphwalks as gw
from numba.core.typing.context import BaseContext

signal.signal(signal.SIGINT, signal.default_int_handler)
install_registry = BaseContext.install_registry

def interrupt_once(*args, **options):
    BaseContext.install_registry = install_registry
    signal.raise_signal(signal.SIGINT)
    print("registry loaded")
    return install_registry(*args, **options)

classify = gw.classify
BaseContext.install_registry = interrupt_once
try:
    classify([[1]])
except KeyboardInterrupt:
    print("interrupted")
print(classify([[0, 1], [1, 0]]).classes[0].period)
"""


def test_interrupt_is_deferred_while_numba_loads_registries():
    assert run_python(INTERRUPT_SCRIPT).splitlines() == ["registry loaded", "interrupted", "2"]
