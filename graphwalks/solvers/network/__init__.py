"""Solvers for per-node and per-edge network measures."""
