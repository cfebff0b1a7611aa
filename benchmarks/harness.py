"""Time a call and its peers in one process."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
"""Public data files. A suite omits the cases that need them if the directory is absent."""

type Call = Callable[[], object]


@dataclass
class Comparison:
    """Calls that compute the same result. Inputs are built beforehand and are not timed."""

    ours: Call
    peers: dict[str, Call] = field(default_factory=dict)
    scale: dict[str, float] = field(default_factory=dict)
    """For a peer that runs on a smaller input, the factor that extrapolates its time."""
    tenth: Call | None = None
    """Our call on an input a tenth of the size, to show growth."""


@dataclass
class Case:
    """A named comparison, built only if it is run."""

    name: str
    build: Callable[[], Comparison]
    target: float = 2.0
    """The minimum acceptable ratio of the fastest peer's time to ours."""


@dataclass
class Measurement:
    """The times and peak memory of one case."""

    case: Case
    seconds: float
    peak_bytes: int
    peers: dict[str, float]
    growth: float | None

    @property
    def ratio(self) -> float | None:
        return min(self.peers.values()) / self.seconds if self.peers else None


def keep_if_installed(module: str, peers: dict[str, Call]) -> dict[str, Call]:
    """Return `peers` if `module` is installed, and no peers otherwise."""
    return peers if find_spec(module) else {}


def measure_case(case: Case, clock: Callable[[], float] = time.perf_counter) -> Measurement:
    comparison = case.build()
    seconds = measure_best_time(comparison.ours, clock)
    peers = {
        name: measure_best_time(call, clock) * comparison.scale.get(name, 1)
        for name, call in comparison.peers.items()
    }
    growth = seconds / measure_best_time(comparison.tenth, clock) if comparison.tenth else None
    return Measurement(case, seconds, measure_peak_memory(comparison.ours), peers, growth)


def measure_best_time(call: Call, clock: Callable[[], float]) -> float:
    """Return the minimum time over half a second of calls; at least two, unless one takes 10 s."""
    times: list[float] = []
    gc.collect()
    while not times or (len(times) < 2 and times[0] < 10) or sum(times[1:]) < 0.5:
        start = clock()
        call()
        times.append(clock() - start)
        if len(times) >= 500 or times[0] >= 10:
            break
    return min(times)


def measure_peak_memory(call: Call) -> int:
    """Return the peak bytes that Python, NumPy and numba allocate during `call`."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
