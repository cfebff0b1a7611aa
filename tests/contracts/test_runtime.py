"""Imports, threads, forks, Ctrl-C, the kernel cache and pickling."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest

import graphwalks as gw

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    completed = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True
    )
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.strip()


def compute_results(G):
    return (
        gw.cover_time(G, 0, trials=5000, rng=1),
        gw.hitting_times(G, 0),
        gw.kemeny_constant(G),
        gw.mixing_time(G),
        list(gw.sample_independent_sets(G, 200, rng=1)),
    )


def test_import_loads_no_heavy_library():
    code = """
        import sys, graphwalks
        graphwalks.Chain([[1]])
        print({"numba", "matplotlib", "pandas", "pygraphviz"} & set(sys.modules))
    """
    assert run_python(code) == "set()"


def test_threads_may_share_a_chain():
    chain = gw.Chain(nx.karate_club_graph())
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(compute_results, [chain] * 4))
            == [compute_results(nx.karate_club_graph())] * 4
        )


@requires_posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_gives_same_results():
    G = nx.karate_club_graph()
    expected = compute_results(G)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(compute_results, [G]).get(120) == expected


@requires_posix
def test_ctrl_c_stops_the_threads():
    code = """
        import signal, threading, time, networkx as nx, graphwalks as gw
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gw.cover_time(nx.cycle_graph(5), 0)
        threading.Timer(0.5, print, ["running"], {"flush": True}).start()
        try:
            gw.cover_time(nx.cycle_graph(1000), 0, trials=10**8, max_steps=10**16)
        except KeyboardInterrupt:
            print("stopped")
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            # Python waits for its threads, which had hours of work left.
            assert process.communicate(timeout=60)[0] == "stopped\n"
        finally:
            process.kill()


COUNT_COMPILATIONS = """
    import logging, sys, graphwalks as gw
    logging.basicConfig(stream=sys.stdout)
    logging.getLogger("graphwalks.compile").setLevel("INFO")
    print(gw.classify([[0, 1], [1, 0]]).classes[0].period)
"""


def test_second_run_uses_kernel_cache(tmp_path):
    first, second = (
        run_python(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)
    )
    assert "compiling" in first and second == "2"


def test_kernels_run_without_cache_directory():
    no_cache_directory = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "",
    }
    assert run_python(COUNT_COMPILATIONS, **no_cache_directory).endswith("\n2")


def test_results_and_errors_pickle():
    G = nx.petersen_graph()
    for result in [
        gw.classify(G),
        gw.cover_time(G, trials=10),
        gw.cover_time_bounds(G),
        gw.reachable(G, 0, 1),
        gw.first_passage(G, 0, 1),
        gw.hitting_time_matrix(G),
        gw.mixing_time_bounds(G),
        gw.bottleneck(G),
        gw.sample_colorings(G, 4, 3),
        gw.count_independent_sets(G),
        gw.ConvergenceError("stalled", residual=0.5),
    ]:
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
