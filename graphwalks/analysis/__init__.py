"""Exact analysis of a chain: classes, stationary distributions, first passage and mixing."""
