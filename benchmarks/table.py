"""Measure a suite, and write its rows as Markdown."""

import importlib
import math
import re
import sys
import time

from threadpoolctl import threadpool_limits

from benchmarks.harness import Measurement, measure_case
from benchmarks.release import get_total_cpu_time

HEADER = (
    "| Work | Time | Fastest peer | Ratio | Target | Peak memory | Growth at 10x |\n"
    "|---|--:|---|--:|--:|--:|--:|"
)


def run_suite(name: str, pattern: str, cpu: bool, threads: int | None) -> list[tuple[float, str]]:
    """Return ``(ratio / target, Markdown row)`` for each case. `threads` limits BLAS."""
    rows = []
    for case in importlib.import_module(f"benchmarks.suites.{name}").iter_cases():
        if re.search(pattern, case.name):
            with threadpool_limits(threads):
                row = measure_case(case, get_total_cpu_time if cpu else time.perf_counter)
            rows.append((row.ratio / case.target if row.ratio else math.inf, format_row(row)))
            print(format_row(row), file=sys.stderr)
    return rows


def format_row(row: Measurement) -> str:
    peer = ratio = target = ""
    if row.ratio:
        fastest = min(row.peers, key=row.peers.__getitem__)
        peer = f"{fastest}, {format_duration(row.peers[fastest])}"
        ratio = f"{row.ratio:,.0f}x" if row.ratio >= 20 else f"{row.ratio:#.3g}x"
        target = f"{row.case.target:.3g}x" + (" (missed)" if row.ratio < row.case.target else "")
    growth = f"{row.growth:.1f}x" if row.growth else ""
    memory = f"{row.peak_bytes / 1e6:,.1f} MB"
    cells = [row.case.name, format_duration(row.seconds), peer, ratio, target, memory, growth]
    return f"| {' | '.join(cells)} |"


def format_duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"
