"""Sphinx configuration. The source directory is the repository, so relative links keep working."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "graphwalks"
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "examples/README.md"]
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "myst_parser",
    "generated_pages",
]

myst_heading_anchors = 3
default_role = "py:obj"
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 88
python_use_unqualified_type_names = True
numpydoc_show_class_members = False
toc_object_entries = False

html_theme = "pydata_sphinx_theme"
html_title = "graphwalks"
html_show_copyright = html_show_sourcelink = html_copy_source = False
