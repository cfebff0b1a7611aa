"""Rendering of a report's sections as plain text."""

import math
import textwrap

from graphwalks.core.formatting import escape_label, format_count, format_table
from graphwalks.report.elements import Section, Table

_LINE_WIDTH = 96


def format_section(section: Section) -> str:
    """Format `section`, with long tables truncated and control characters escaped."""
    parts = [_wrap_text(section.scope, "")] if section.scope else []
    parts += [_wrap_text(sentence, "- ") for sentence in section.sentences]
    blocks = ["\n".join(parts)] if parts else []
    blocks += [_format_table(table) for table in section.tables if table.text_row_limit]
    body = textwrap.indent("\n\n".join(blocks), "  ")
    return f"{section.title}: {section.description}\n{body}"


def _format_table(table: Table) -> str:
    rows = [
        ["" if isinstance(cell, float) and math.isnan(cell) else cell for cell in row]
        for row in table.get_rows(table.text_row_limit)
    ]
    lines = [_wrap_text(table.caption, ""), format_table(table.headers, rows)]
    if hidden_count := table.row_count - len(rows):
        lines.append(f"... and {format_count(hidden_count, 'more row')}")
    return "\n".join(lines)


def _wrap_text(text: str, prefix: str) -> str:
    return textwrap.fill(
        escape_label(text),
        _LINE_WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
