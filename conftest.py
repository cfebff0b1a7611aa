"""Fixtures shared by the tests and the docstring examples."""

import os
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def _add_doctest_names(doctest_namespace):
    doctest_namespace.update(gw=gw, nx=nx, np=np)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data files beside the checkout; skips the test if it is absent."""
    directory = Path(__file__).resolve().parent.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the public data files are not beside this checkout")
    return directory
