"""Conversion of networkx graphs, matrices and tables to and from CSR arrays."""
