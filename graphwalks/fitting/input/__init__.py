"""Parsing of sequences and event logs into integer-encoded sequences."""
