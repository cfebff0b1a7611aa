"""Every Python snippet of the README and the manual runs; a page's snippets share a namespace."""

import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import graphwalks as gw

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_resolve(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "snippet"}
    for snippet in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(snippet, page.name, "exec"), names)
    plt.close("all")
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    links = re.findall(r"\]\((?!http|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_function_is_in_the_api_page_and_has_an_example():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in gw.__all__ if not re.search(rf"\b{name}\b", page)] == []
    functions = [name for name in gw.__all__ if name.islower() and callable(getattr(gw, name))]
    assert [name for name in functions if ">>>" not in getattr(gw, name).__doc__] == []
