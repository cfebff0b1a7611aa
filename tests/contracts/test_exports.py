"""Every type that a public function returns can be imported from a public module."""

import annotationlib
import inspect
import re
import sys
from typing import is_typeddict

import graphwalks as gw

PUBLIC_MODULES = [gw, *filter(inspect.ismodule, (getattr(gw, name) for name in gw.__all__))]


def iter_returned_classes(member):
    """Yield the package's classes in the return annotations of a function or a class's methods."""
    if inspect.isclass(member):
        for name, attribute in vars(member).items():
            if not name.startswith("_"):
                yield from iter_returned_classes(getattr(attribute, "fget", attribute))
    elif inspect.isfunction(function := inspect.unwrap(member)):
        annotations = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
        for name in re.findall(r"\w+", annotations.get("return", "")):
            value = getattr(sys.modules[function.__module__], name, None)
            # A TypedDict is a plain dict at run time.
            is_class = inspect.isclass(value) and not is_typeddict(value)
            if is_class and value.__module__.startswith("graphwalks"):
                yield value


def test_returned_types_are_exported():
    members = [getattr(module, name) for module in PUBLIC_MODULES for name in module.__all__]
    returned = {cls for member in members for cls in iter_returned_classes(member)}
    assert len(returned) > 30
    assert sorted(cls.__qualname__ for cls in returned if cls not in members) == []
