"""Run the benchmarks and print one Markdown table, worst gap first."""

import argparse
import pkgutil
from concurrent.futures import ProcessPoolExecutor

from benchmarks import suites
from benchmarks.table import HEADER, run_suite


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("-k", default="", help="run only the cases that match this pattern")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--default-threads", action="store_true", help="do not limit BLAS threads")
    options = parser.parse_args()
    rows = []
    # One process per suite, so that a suite's inputs do not add to the next one's memory.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for name in options.suite or names:
            threads = None if options.default_threads else 1
            rows += executor.submit(run_suite, name, options.k, options.cpu, threads).result()
    rows.sort(key=lambda row: row[0])
    print(HEADER, *(line for _, line in rows), sep="\n")


if __name__ == "__main__":
    main()
