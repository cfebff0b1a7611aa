"""Rendering of the page, as a file or as the output of a notebook cell."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
from markupsafe import Markup

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.io.atomic_write import replace_file
from graphwalks.report.page.charts import Chart
from graphwalks.report.page.explorer import Explorer
from graphwalks.report.page.payload import encode_payload
from graphwalks.report.page.tables import MAX_STATIC_ROWS, PageTable
from graphwalks.report.page.templates import get_template, read_asset

# They are concatenated into one module, so each may use the declarations of those before it.
_SCRIPT_NAMES = (
    *("payload.js", "format.js", "dom.js", "viewport.js", "canvas.js", "labels.js", "diagram.js"),
    *("search.js", "details.js", "pairwise.js", "explorer.js", "tables.js", "main.js"),
)
_STYLE_NAMES = ("page.css", "explorer.css", "diagram.css", "tables.css", "narrow.css")
_HTML_SUFFIXES = (".html", ".htm")


class PageSection(NamedTuple):
    key: str
    title: str
    description: str = ""
    scope: str = ""
    sentences: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[PageTable] = ()


class Page(NamedTuple):
    title: str
    explorer: Explorer | None
    sections: Sequence[PageSection]
    assumptions: Sequence[str]


@contextmanager
def use_default_style() -> Iterator[None]:
    """Ignore the user's matplotlib style, which may not suit the white page."""
    with matplotlib.style.context("default"):
        yield


def render_page(page: Page, is_embedded: bool = False) -> str:
    """Return `page` as a self-contained HTML document; `is_embedded` adapts it to an iframe."""
    script = "\n".join(map(read_asset, _SCRIPT_NAMES))
    tables = [table for section in page.sections for table in section.tables]
    payload = {
        "explorer": page.explorer and page.explorer.payload,
        "tables": [table.to_payload(page.explorer is not None) for table in tables],
    }
    return get_template("page.html").render(
        page=page,
        is_embedded=is_embedded,
        max_static_rows=MAX_STATIC_ROWS,
        style=Markup("\n".join(map(read_asset, _STYLE_NAMES))),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        payload=encode_payload(payload),
    )


def render_notebook_output(page: Page, fallback_text: str) -> str:
    """Return `page` in an iframe, which isolates it from the notebook and from other pages.

    `fallback_text` is visible where the iframe is removed, as in an untrusted notebook.
    """
    return get_template("notebook.html").render(
        title=page.title, document=render_page(page, is_embedded=True), fallback_text=fallback_text
    )


def check_page_path(path: object) -> None:
    """Raise `InputError` unless `path` has the suffix of an HTML file."""
    if not isinstance(path, str | PathLike) or Path(path).suffix.lower() not in _HTML_SUFFIXES:
        raise InputError(
            f"the page is HTML, and cannot be saved as {format_value(str(path))}",
            "end the name in .html",
        )


def write_page(path: str | PathLike[str], html: str) -> None:
    """Write `html` atomically, so that a failed write preserves an existing file."""
    try:
        replace_file(path, html.encode())
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None
