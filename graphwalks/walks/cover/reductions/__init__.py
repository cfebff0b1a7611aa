"""Reductions that shrink a cover problem before an estimator runs."""
