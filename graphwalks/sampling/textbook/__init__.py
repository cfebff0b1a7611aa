"""Textbook constructions, intended for study and not optimized for speed.

These are the single-site chains, their transition graphs and couplings, and the edge-by-edge FPRAS
for counting. They are exported by `graphwalks.sampling`, and no sampler depends on them.

References
----------
Mitzenmacher and Upfal, Probability and Computing (2005), chapters 10 and 11.
"""
