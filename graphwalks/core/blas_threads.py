"""Limit BLAS to one thread in code that makes many short BLAS calls.

A threaded call waits for its slowest thread. On a loaded machine that thread may be descheduled,
so thousands of short calls take many times longer than they would on one thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_lock = Lock()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, as a decorator or context manager (microseconds of overhead).

    The limit is process-wide. Libraries already at one thread are not modified, so calls may nest
    or overlap and the user's thread count is still restored.
    """
    with _lock:
        original_counts = [
            (library, thread_count)
            for library in _find_blas_libraries()
            if (thread_count := library.num_threads or 1) > 1
        ]
        _set_thread_counts([(library, 1) for library, _ in original_counts])
    try:
        yield
    finally:
        with _lock:
            _set_thread_counts(original_counts)


def _set_thread_counts(thread_counts: list[tuple[LibController, int]]) -> None:
    for library, thread_count in thread_counts:
        library.set_num_threads(thread_count)
    # threadpoolctl ignores all other threads until the one that set a limit gives up control.
    if thread_counts:
        OpenBLASController.clear_controlling_thread()


@cache
def _find_blas_libraries() -> list[LibController]:
    # Imported for its side effect: threadpoolctl finds SciPy's bundled BLAS only once it is loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas").lib_controllers
