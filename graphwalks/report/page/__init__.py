"""The interactive page: one self-contained HTML file that only displays what Python computed.

`sources` lays out a report's chain, or its groups, and `explorer` assembles the diagram from
`quantities` (per state), `pairwise` (per pair of states), `edges`, `coloring` and `drawing`.
`document` renders the templates in ``assets/``, with `tables`, `charts` and the data that
`payload` encodes.
"""

lazy from graphwalks.report.page.api import save_diagram_page

__all__ = ["save_diagram_page"]
