from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import graphwalks as gw
from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.solvers.linear.elimination import multifrontal


def get_blas_thread_counts():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_elimination_uses_one_blas_thread_and_restores_limit(monkeypatch):
    observed_counts, run_interruptibly = set(), multifrontal.run_interruptibly

    def record_thread_counts(*arguments, cost):
        observed_counts.update(get_blas_thread_counts())
        return run_interruptibly(*arguments, cost=cost)

    monkeypatch.setattr(multifrontal, "run_interruptibly", record_thread_counts)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        if get_blas_thread_counts() != {2}:
            pytest.skip("this BLAS has no threads to control")
        gw.kemeny_constant(nx.grid_2d_graph(30, 30))
        assert observed_counts == {1}
        list(pool.map(gw.kemeny_constant, [nx.grid_2d_graph(30, 30)] * 6))
        with pytest.raises(gw.BudgetError):
            gw.spectral_gap(nx.cycle_graph(301), budget=1e5)
        assert get_blas_thread_counts() == {2}


def test_limit_works_in_pool_thread_after_call_in_main_thread():
    def get_limited_counts():
        with limit_blas_threads():
            return get_blas_thread_counts()

    def get_user_limited_counts():
        with threadpool_limits(1, "blas"):
            return get_blas_thread_counts()

    original_counts = get_blas_thread_counts()
    with ThreadPoolExecutor(1) as pool:
        assert get_limited_counts() == pool.submit(get_limited_counts).result() == {1}
        assert get_user_limited_counts() == {1}
    assert get_blas_thread_counts() == original_counts
