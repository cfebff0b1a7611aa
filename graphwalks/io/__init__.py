"""Readers and writers for graph and Markov chain file formats."""
