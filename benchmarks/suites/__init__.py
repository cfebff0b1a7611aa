"""One module per area, each with a ``iter_cases()`` that yields `benchmarks.harness.Case`."""
