"""Send each large array to the workers of a Dask cluster once, instead of with every batch."""

import hashlib
import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
lazy import cloudpickle

_MIN_SCATTERED_BYTES = 32_768  # A smaller array costs less to resend than to scatter.


class ArrayScatterer:
    """Serializes task input with references to arrays that are stored on the workers."""

    def __init__(self, client: Any) -> None:
        self._client = client
        # Keyed by content, because a caller may modify an array between two rounds.
        self._futures: dict[tuple[Any, ...], Any] = {}

    def pack(self, task: Callable[..., Any], shared: Any) -> tuple[bytes, list[Any]]:
        """Return the input of `run_packed_task`; Dask replaces each future with its array."""
        futures: list[Any] = []

        def get_reference(value: object) -> int | None:
            if type(value) is not np.ndarray or value.nbytes < _MIN_SCATTERED_BYTES:
                return None
            if value.dtype.hasobject:
                return None
            futures.append(self._scatter_array(value))
            return len(futures) - 1

        buffer = io.BytesIO()
        pickler = cloudpickle.Pickler(buffer)
        pickler.persistent_id = get_reference
        pickler.dump((task, shared))
        return buffer.getvalue(), futures

    def _scatter_array(self, array: np.ndarray) -> Any:
        key = hashlib.sha256(array.tobytes()).digest(), array.dtype, array.shape, array.strides
        if key not in self._futures or self._futures[key].status != "finished":
            # Every worker gets a replica, so that the array survives the loss of one.
            self._futures[key] = self._client.scatter(array, broadcast=True, hash=False)
        return self._futures[key]


def run_packed_task(packed: tuple[bytes, list[np.ndarray]], *args: Any) -> Any:
    """Run the task that `ArrayScatterer.pack` serialized."""
    payload, arrays = packed
    unpickler = pickle.Unpickler(io.BytesIO(payload))
    unpickler.persistent_load = arrays.__getitem__  # type: ignore[method-assign]
    task, shared = unpickler.load()
    return task(shared, *args)
