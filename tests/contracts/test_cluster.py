"""Batched work on a real Dask cluster of processes, on loopback."""

import os
from concurrent.futures import Executor

import networkx as nx
import numpy as np
import pytest
from distributed import Client, LocalCluster

import graphwalks as gw
from graphwalks.core.runner import Runner

G = nx.random_regular_graph(4, 80, seed=1)
CALLS = {
    "cover": lambda **options: gw.cover_time(G, rtol=0.03, **options).times.tolist(),
    "walks": lambda **options: gw.random_walks(G, list(G), 200, **options).tolist(),
    "sets": lambda **options: list(gw.sample_independent_sets(G, 300, **options)),
    "colorings": lambda **options: list(gw.sample_colorings(G, 14, 100, **options)),
    "count sets": lambda **options: gw.count_independent_sets(G, **options).log_value,
    "count colorings": lambda **options: (
        gw.count_colorings(G, 14, epsilon=0.5, **options).log_value
    ),
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


class CountingExecutor(Executor):
    """An Executor that counts submissions, and can crash the worker of the second batch."""

    def __init__(self, executor, marker=None):
        self.executor, self.marker, self.submit_count = executor, marker, 0

    def submit(self, task, /, *args):
        self.submit_count += 1
        marker = self.marker if self.submit_count == 2 else None

        def run(*args):
            if marker and not marker.exists():
                marker.touch()
                os._exit(1)
            return task(*args)

        return self.executor.submit(run, *args)


@pytest.mark.parametrize("name", CALLS)
def test_cluster_result_equals_local_result(client, name):
    assert CALLS[name](rng=5, workers=client.get_executor()) == CALLS[name](rng=5, workers=1)


def test_result_survives_worker_crash(client, tmp_path):
    executor = CountingExecutor(client.get_executor(), tmp_path / "died")
    remote = gw.cover_time(G, 0, trials=50_000, rng=2, workers=executor)
    assert executor.marker.exists() and 2 <= executor.submit_count <= 128
    assert np.array_equal(remote.times, gw.cover_time(G, 0, trials=50_000, rng=2).times)


@pytest.mark.filterwarnings("error::UserWarning")
def test_large_array_is_scattered_once(client, monkeypatch):
    scattered_sizes, scatter = [], client.scatter

    def record_scatter(array, **options):
        scattered_sizes.append(array.nbytes)
        return scatter(array, **options)

    def sum_slice(shared, start, stop, _):
        return shared["values"][start:stop].sum()

    monkeypatch.setattr(client, "scatter", record_scatter)
    values = np.arange(2_000_000)
    with Runner(client.get_executor(), False) as runner:
        for count in (100, 1000):
            sums = runner.run(sum_slice, {"values": values}, count, cost=1)
            assert len(sums) > 1 and sum(sums) == count * (count - 1) // 2
    assert scattered_sizes == [values.nbytes]
