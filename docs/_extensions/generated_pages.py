"""Generate the API reference from each module's ``__all__``, and a page for each example."""

import ast
import contextlib
import inspect
import io
import runpy
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import matplotlib as mpl
import matplotlib.pyplot as plt
from sphinx.application import Sphinx

import graphwalks

_REPOSITORY = Path(__file__).resolve().parents[2]
_OUTPUT_DIRECTORY = _REPOSITORY / "docs" / "generated"


def setup(_: Sphinx) -> dict[str, bool]:
    members = [getattr(graphwalks, name) for name in graphwalks.__all__]
    for module in [graphwalks, *filter(inspect.ismodule, members)]:
        write_module_pages(module)
    for script in sorted((_REPOSITORY / "examples").glob("*.py")):
        write_example_page(script)
    return {"parallel_read_safe": True}


def write_module_pages(module: ModuleType) -> None:
    """Write an index of the module's functions and classes, and a page for each."""
    summary = (module.__doc__ or "").splitlines()[0]
    index = f"{format_heading(module.__name__, '=')}{summary}\n\n.. module:: {module.__name__}\n\n"
    for title, is_member in (("Functions", inspect.isfunction), ("Classes", inspect.isclass)):
        names = sorted(name for name in module.__all__ if is_member(getattr(module, name)))
        # A name that the top level exports too is documented there.
        if module is not graphwalks:
            names = [n for n in names if getattr(graphwalks, n, None) is not getattr(module, n)]
        if not names:
            continue
        index += f"{format_heading(title, '-')}.. autosummary::\n   :signatures: none\n\n"
        index += "".join(f"   {name}\n" for name in names) + "\n.. toctree::\n   :hidden:\n\n"
        for name in names:
            # Functions and classes are kept apart, since some names differ only in case.
            page_name = f"{title.lower()}/{module.__name__}.{name}"
            index += f"   {page_name}\n"
            directive = f"autofunction:: {name}"
            if title == "Classes":
                directive = (
                    f"autoclass:: {name}\n   :members:\n   :show-inheritance:\n"
                    "   :inherited-members: tuple, BaseException, Sequence, Animation"
                )
            write_page(
                f"reference/{page_name}.rst",
                format_heading(name, "=")
                + f".. currentmodule:: {module.__name__}\n\n.. {directive}\n",
            )
        index += "\n"
    write_page(f"reference/{module.__name__}.rst", index)


def write_example_page(script: Path) -> None:
    """Run `script`, unless its page is newer, and write its source, output and figure."""
    page = _OUTPUT_DIRECTORY / "gallery" / f"{script.stem}.md"
    if page.exists() and page.stat().st_mtime > script.stat().st_mtime:
        return
    page.parent.mkdir(parents=True, exist_ok=True)
    mpl.use("Agg")
    with (
        contextlib.chdir(page.parent),
        contextlib.redirect_stdout(io.StringIO()) as output,
        patch.object(sys, "argv", [script.name]),
    ):
        runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    source = script.read_text(encoding="utf-8")
    title, _, question = ast.get_docstring(ast.parse(source)).splitlines()[0].partition(": ")
    text = f"# {title}\n\n{question[:1].upper()}{question[1:]}\n\n"
    if page.with_suffix(".png").exists():
        text += f"![{title}]({script.stem}.png)\n\n"
    text += f"```text\n{output.getvalue()}```\n\n```python\n{source}```\n"
    page.write_text(text, encoding="utf-8")


def format_heading(title: str, underline: str) -> str:
    return f"{title}\n{underline * len(title)}\n\n"


def write_page(name: str, text: str) -> None:
    """Write a page only if it changed, so that Sphinx does not rebuild it."""
    path = _OUTPUT_DIRECTORY / name
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
