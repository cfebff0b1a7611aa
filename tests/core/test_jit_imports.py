"""Kernels must not use lazy imports, which numba cannot type and the cache key cannot track."""

import ast
import runpy
import sys
from pathlib import Path

import pytest

import graphwalks as gw

KERNEL_DECORATORS = {"kernel", "inline_kernel", "dispatch_by_dtype"}
CALLEE_SOURCE = """
from graphwalks.core.jit import inline_kernel

@inline_kernel
def double(x):
    return 2 * x
"""


def is_kernel_decorator(node):
    return getattr(node, "id", getattr(node, "attr", None)) in KERNEL_DECORATORS


def find_lazy_names_in_kernels(source):
    """Return the lazily imported names that the bodies of the kernels in `source` read."""
    nodes = list(ast.walk(ast.parse(source)))
    lazy_names = {
        alias.asname or alias.name.partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom) and node.is_lazy
        for alias in node.names
    }
    # A factory compiles a function by a call, as in kernel(step), instead of by a decorator.
    compiled_by_call = {
        argument.id
        for node in nodes
        if isinstance(node, ast.Call) and is_kernel_decorator(node.func)
        for argument in node.args
        if isinstance(argument, ast.Name)
    }
    kernels = [
        node
        for node in nodes
        if isinstance(node, ast.FunctionDef)
        and (node.name in compiled_by_call or any(map(is_kernel_decorator, node.decorator_list)))
    ]
    return lazy_names & {
        node.id
        for function in kernels
        for statement in function.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Name)
    }


def test_no_kernel_uses_lazy_import():
    violations = {
        str(path): names
        for path in Path(gw.__file__).parent.rglob("*.py")
        if (names := find_lazy_names_in_kernels(path.read_text(encoding="utf-8")))
    }
    assert violations == {}


@pytest.mark.parametrize(
    "definition", ["@kernel\ndef f(x: B): return a(x)", "def f(x: B): return a(x)\ng = kernel(f)"]
)
def test_source_scan_detects_lazy_callee(definition):
    assert find_lazy_names_in_kernels(f"lazy from m import a, B\n{definition}") == {"a"}


@pytest.fixture
def callee_path(tmp_path, monkeypatch):
    path = tmp_path / "jit_callee.py"
    path.write_text(CALLEE_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop("jit_callee", None)


def define_caller(directory, import_statement, expression):
    """Define an inline kernel that returns `expression`, in a new module in `directory`."""
    path = directory / "jit_caller.py"
    path.write_text(
        f"from graphwalks.core.jit import inline_kernel\n{import_statement}\n"
        f"@inline_kernel\ndef caller(x):\n    return {expression}\n"
    )
    return runpy.run_path(str(path))["caller"]


@pytest.mark.parametrize(
    ("import_statement", "expression"),
    [("from jit_callee import double", "double(x)"), ("import jit_callee", "jit_callee.double(x)")],
)
def test_kernel_sources_include_callee_file(callee_path, import_statement, expression):
    caller = define_caller(callee_path.parent, import_statement, expression)
    assert str(callee_path) in caller.kernel_sources


@pytest.mark.parametrize("expression", ["x", "x.double"])
def test_defining_kernel_does_not_resolve_unused_lazy_import(callee_path, expression):
    define_caller(callee_path.parent, "lazy from jit_callee import double", expression)
    assert "jit_callee" not in sys.modules


@pytest.mark.parametrize("expression", ["double(x)", "(lambda: double(x))()"])
def test_kernel_with_lazy_callee_is_rejected(callee_path, expression):
    with pytest.raises(TypeError, match="'double', which is imported lazily"):
        define_caller(callee_path.parent, "lazy from jit_callee import double", expression)
    assert "jit_callee" not in sys.modules
