"""Run indexed trials in batches on threads or an Executor, with progress and cancellation."""

import math
import os
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, Self

import numpy as np

from graphwalks.core.dask_transfer import ArrayScatterer, run_packed_task
from graphwalks.core.progress import open_progress_bar
from graphwalks.core.validation import check_count

type Workers = int | Executor | None

CANCEL_INDEX, PROGRESS_INDEX = 0, 1
"""Indices into a cancel flag: the runner sets the first; a task may count trials in the second."""

# Costs are in elementary steps, each about a nanosecond or two.
_MAX_INLINE_COST = 5e5
_THREAD_BATCH_COST = 5e7
_REMOTE_BATCH_COST = 2e8
_BATCHES_PER_THREAD = 4
_MAX_REMOTE_BATCHES = 64
_MAX_THREADS = 1024
_POLL_SECONDS = 0.1


class Runner:
    """Run batches of trials. Use it in a ``with`` block, which may contain several `run` calls.

    Parameters
    ----------
    workers
        A thread count, None for the cores available, or an Executor, which is left open.
    progress
        Whether to show a bar; None shows it in a terminal or notebook after a second.
    label, unit
        The description and unit shown on the progress bar.
    """

    def __init__(
        self,
        workers: Workers = None,
        progress: bool | None = None,
        *,
        label: str = "",
        unit: str = "trial",
    ) -> None:
        self._executor = workers if isinstance(workers, Executor) else None
        self._thread_count = os.process_cpu_count() or 1
        if self._executor is None and workers is not None:
            self._thread_count = min(check_count("workers", workers, 1), _MAX_THREADS)
        dask_client = getattr(self._executor, "_client", None)
        self._scatterer = ArrayScatterer(dask_client) if hasattr(dask_client, "scatter") else None
        self._pool: ThreadPoolExecutor | None = None
        self._bar = open_progress_bar(progress, label, unit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
        if self._bar is not None:
            self._bar.close()

    def run[Result](
        self,
        task: Callable[[Any, int, int, np.ndarray], Result],
        shared: Any,
        count: int,
        *,
        cost: float,
        first: int = 0,
        grain: int = 1,
    ) -> list[Result]:
        """Run trials ``first .. first + count - 1`` and return each batch's result, in order.

        Batches vary with the workers, so a task must key its randomness by trial number and
        return values per trial (or per grain), or integer totals.

        Parameters
        ----------
        task
            A module-level function ``task(shared, start, stop, cancel_flag)``. It must return
            soon after ``cancel_flag[CANCEL_INDEX]`` is set (see `jit.is_cancelled`); that result
            is discarded. An exception in one batch cancels the others and is raised here.
        shared
            Input common to all batches. Its arrays are sent to each Dask worker once; another
            Executor receives it once per batch, at most 64 times.
        cost
            Estimated elementary steps per trial. A small total runs in the calling thread.
        grain
            Batches start at multiples of this many trials from `first`.
        """
        if self._bar is not None:
            self._bar.total = self._bar.n + count
        if self._executor is None and count * cost <= _MAX_INLINE_COST:
            results = [task(shared, first, first + count, make_cancel_flag())]
            if self._bar is not None:
                self._bar.update(count)
            return results
        grain_count = max(math.ceil(count / grain), 1)
        batch_count = min(grain_count, self._choose_batch_count(count * cost))
        boundaries = [
            first + min(grain_count * k // batch_count * grain, count)
            for k in range(batch_count + 1)
        ]
        if self._scatterer is not None:
            task, shared = run_packed_task, self._scatterer.pack(task, shared)
        return self._run_batches(task, shared, list(pairwise(boundaries)))

    def _choose_batch_count(self, total_cost: float) -> int:
        if self._executor is not None:
            return int(min(max(total_cost / _REMOTE_BATCH_COST, 4), _MAX_REMOTE_BATCHES))
        batches_per_thread = min(
            max(total_cost / self._thread_count / _THREAD_BATCH_COST, 1), _BATCHES_PER_THREAD
        )
        return 1 if self._thread_count == 1 else self._thread_count * int(batches_per_thread)

    def _run_batches[Result](
        self, task: Callable[..., Result], shared: Any, spans: list[tuple[int, int]]
    ) -> list[Result]:
        """Run `spans` on workers, even if there is one, so that this thread can receive SIGINT."""
        executor = self._executor or self._pool
        if executor is None:
            executor = self._pool = ThreadPoolExecutor(self._thread_count, "graphwalks")
        cancel_flags = [make_cancel_flag() for _ in spans]
        futures: list[Future[Result]] = []
        initial_progress = 0 if self._bar is None else self._bar.n
        try:
            for span, cancel_flag in zip(spans, cancel_flags, strict=True):
                futures.append(executor.submit(task, shared, *span, cancel_flag))
            while True:
                finished, pending = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                if self._bar is not None:
                    completed_count = sum(
                        stop - start if future in finished else int(cancel_flag[PROGRESS_INDEX])
                        for future, (start, stop), cancel_flag in zip(
                            futures, spans, cancel_flags, strict=True
                        )
                    )
                    self._bar.update(initial_progress + completed_count - self._bar.n)
                if not pending:
                    return [future.result() for future in futures]
        except BaseException:
            for cancel_flag in cancel_flags:
                cancel_flag[CANCEL_INDEX] = 1
            for future in futures:
                future.cancel()
            raise


def make_cancel_flag() -> np.ndarray:
    """Allocate a task's cancel flag, padded to avoid false sharing between threads."""
    return np.zeros(16, np.int64)


def run_interruptibly[Result](function: Callable[..., Result], *args: Any, cost: float) -> Result:
    """Call ``function(*args, cancel_flag)`` so that Ctrl-C can cancel a long-running kernel."""
    if cost <= _THREAD_BATCH_COST:
        return function(*args, make_cancel_flag())
    with Runner(1, False) as runner:
        return runner.run(_call_once, (function, args), 1, cost=cost)[0]


def _call_once(call: Any, _start: int, _stop: int, cancel_flag: np.ndarray) -> Any:
    function, args = call
    return function(*args, cancel_flag)
