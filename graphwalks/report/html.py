"""The conversion of a report to the interactive page."""

from graphwalks.core.errors import GraphwalksError
from graphwalks.core.formatting import escape_label
from graphwalks.report.elements import Section, Table
from graphwalks.report.page.document import (
    Page,
    PageSection,
    render_notebook_output,
    render_page,
    use_default_style,
)
from graphwalks.report.page.explorer import build_explorer
from graphwalks.report.page.report_charts import build_section_charts
from graphwalks.report.page.sources import MAX_DRAWN_STATES, build_explorer_input
from graphwalks.report.page.tables import PageTable, build_table
from graphwalks.report.report import Report


def render_html(report: Report) -> str:
    """Return `report` as a self-contained HTML document."""
    with use_default_style():
        return render_page(_build_page(report))


def render_notebook_html(report: Report) -> str:
    """Return `report` as the HTML output of a notebook cell."""
    with use_default_style():
        return render_notebook_output(_build_page(report), repr(report))


def _build_page(report: Report) -> Page:
    assumptions = list(map(escape_label, report.sections[0].sentences))
    sections = [_convert_section(report, section) for section in report.sections[1:]]
    try:
        explorer = build_explorer(build_explorer_input(report))
    except GraphwalksError as error:
        explorer = None
        assumptions.append(escape_label(f"Omitted the diagram: {error.message.cause}."))
    return Page(escape_label(report.title), explorer, sections, assumptions)


def _convert_section(report: Report, section: Section) -> PageSection:
    return PageSection(
        section.key,
        section.title,
        section.description,
        escape_label(section.scope),
        list(map(escape_label, section.sentences)),
        build_section_charts(report, section.key),
        [_convert_table(report, table) for table in section.tables if table.row_count],
    )


def _convert_table(report: Report, table: Table) -> PageTable:
    state_indices = table.state_indices if len(report.chain) <= MAX_DRAWN_STATES else None
    return build_table(table.caption, table.headers, table.columns, state_indices, table.is_matrix)
