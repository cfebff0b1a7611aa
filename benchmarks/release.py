"""Run a call with the code of release 0.2.0, as a baseline within the same benchmark run."""

import io
import multiprocessing
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import Call

RELEASE_NAME = "release 0.2.0"
_RELEASE_COMMIT = "e796d4f"
_REPOSITORY = Path(__file__).resolve().parents[1]

_child_cpu_seconds = 0.0
_prepared_call: Call


def prepare_in_release(prepare: Callable[..., Call], *args: object) -> Call:
    """Return a call that runs the result of ``prepare(*args)`` in a child process on the release.

    `prepare` must be picklable, and its module may use only the release's public names.
    """
    executor = ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), _select_release, (extract_release(),)
    )
    executor.submit(_prepare_call, prepare, args).result()

    def call_release() -> None:
        global _child_cpu_seconds
        _child_cpu_seconds += executor.submit(_run_prepared_call).result()

    return call_release


def get_total_cpu_time() -> float:
    """Return the CPU time of this process plus that of the calls made on the release."""
    return time.process_time() + _child_cpu_seconds


def extract_release() -> Path:
    """Return a directory that holds the release's package, extracted from git on first use."""
    directory = _REPOSITORY / ".bench" / _RELEASE_COMMIT
    if not directory.exists():
        command = ["git", "archive", _RELEASE_COMMIT, "graphwalks"]
        archive = subprocess.run(command, cwd=_REPOSITORY, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(directory)
    return directory


def _select_release(directory: Path) -> None:
    sys.path.insert(0, str(directory))


def _prepare_call(prepare: Callable[..., Call], args: tuple[object, ...]) -> None:
    global _prepared_call
    _prepared_call = prepare(*args)


def _run_prepared_call() -> float:
    with threadpool_limits(1):
        start = time.process_time()
        _prepared_call()
        return time.process_time() - start
