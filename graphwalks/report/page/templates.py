"""Loading of the templates, style sheets and scripts in ``assets/``."""

from functools import cache
from importlib.resources import files

import jinja2

from graphwalks.report.page.coloring import Legend

_ASSET_PACKAGE = "graphwalks.report.page.assets"


@cache
def get_template(name: str) -> jinja2.Template:
    """Return the template `name`, which escapes every value."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_ASSET_PACKAGE, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def read_asset(name: str) -> str:
    """Return the text of the asset `name`."""
    return files(_ASSET_PACKAGE).joinpath(name).read_text(encoding="utf-8")


def render_legend(legend: Legend) -> str:
    """Return `legend` as HTML."""
    return get_template("legend.html").render(legend=legend)
