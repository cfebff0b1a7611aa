"""Redraw the figures of the manual: run each page's code, and save each Axes under its name.

Usage: ``python docs/images/make.py [FLIGHTS_CSV]``. The flights figure is redrawn only if the path
of ``flights-airport.csv``, from the vega-datasets repository, is given.
"""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from PIL import Image

import graphwalks as gw
from graphwalks.plot import chain_figure

IMAGE_DIRECTORY = Path(__file__).resolve().parent


def save_image(figure: Figure, name: str) -> None:
    path = IMAGE_DIRECTORY / f"{name}.png"
    figure.savefig(path, dpi=150 if name == "chain" else 100)
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(255).save(path, optimize=True)


def read_page(name: str) -> str:
    return (IMAGE_DIRECTORY.parent / name).read_text(encoding="utf-8")


def run_snippets(page: str) -> dict:
    """Run the Python snippets of `page` beside a copy of the examples; return their variables."""
    variables: dict = {}
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        shutil.copytree(IMAGE_DIRECTORY.parents[1] / "examples", "examples")
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), variables)
    return variables


def main() -> None:
    mpl.use("Agg")
    mpl.rcParams["figure.max_open_warning"] = 0
    variables = run_snippets(page := read_page("plots.md"))
    for name in re.findall(r"\(images/(\w+)\.png\)", page):
        if name != "flights":
            save_image(variables[name].figure, name)
    tutorial = read_page("tutorial.md").partition("(images/groups.png)")[0]
    save_image(run_snippets(tutorial)["figure"], "groups")
    if len(sys.argv) > 1:
        save_image(chain_figure(gw.read(sys.argv[1], directed=True)), "flights")


if __name__ == "__main__":
    main()
