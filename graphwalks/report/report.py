"""`Report`: the result of `analyze`, as text, HTML or plain data."""

from os import PathLike
from typing import cast

import numpy as np

from graphwalks.core.formatting import escape_label, to_jsonable
from graphwalks.report.context import ReportContext
from graphwalks.report.elements import Section
from graphwalks.report.schema import IrreducibleSummary, ReportData
from graphwalks.report.text import format_section
lazy from graphwalks.report.html import render_html, render_notebook_html
lazy from graphwalks.report.page.document import check_page_path, write_page


class Report:
    """The result of `analyze`. Print it, show it in a notebook, or save it as a page.

    Attributes
    ----------
    title
        The heading.
    sections
        The sections in order, each with its ``key``, ``title``, ``sentences`` and ``tables``.
    chain
        The chain that was analyzed.
    core
        Its largest strongly connected component with the exits removed; `chain` if irreducible.
    start
        The start that was used: a state, ``{state: probability}``, or None.
    cover_time
        The simulated cover time of `core`, with its trials; None if it was not simulated.
    groups
        The states of each community of `core`; empty if it has none.
    state_quantities
        ``{name: array}``, with one value for each state of `chain`; NaN where it is undefined.
    """

    def __init__(
        self,
        context: ReportContext,
        title: str,
        sections: list[Section],
        coordinates: np.ndarray | None,
    ) -> None:
        self.title, self.sections, self.coordinates = title, sections, coordinates
        self.data = cast(ReportData, context.data)
        self.core_data = cast(IrreducibleSummary, context.core_data)
        self.chain, self.core, self.core_indices = context.chain, context.core, context.core_indices
        self.start, self.start_distribution = context.start, context.start_distribution
        self.state_names, self.state_quantities = context.names, context.state_quantities
        self.groups, self.group_labels = context.groups, context.group_labels
        self.cover_time = context.cover_time

    def to_dict(self) -> ReportData:
        """Convert the report to plain data.

        Returns
        -------
        dict
            Every quantity, valid as strict JSON: infinity is the string ``"inf"``.
        """
        return cast(ReportData, to_jsonable(self.data))

    def to_html(self) -> str:
        """Render the report as HTML.

        Returns
        -------
        str
            A self-contained page that makes no network requests.
        """
        return render_html(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the HTML page atomically, so that a failed write preserves an existing file.

        Parameters
        ----------
        path
            The output file, with the suffix ``.html`` or ``.htm``.
        """
        check_page_path(path)
        write_page(path, self.to_html())

    def _repr_html_(self) -> str:
        return render_notebook_html(self)

    def __repr__(self) -> str:
        return "\n\n".join([escape_label(self.title), *map(format_section, self.sections)])
