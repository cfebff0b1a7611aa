"""Formatting of the library's messages with command-line flags in place of Python names."""

import shlex

import click

from graphwalks.core.errors import MessageFormatter

_FLAG_BY_FUNCTION = {
    "estimate_edge_resistances": "estimate",
    "estimate_mean_hitting_times": "estimate",
    "estimate_random_walk_betweenness": "estimate",
    "cover_time_bounds": "bounds",
    "mixing_time_bounds": "bounds",
    "exact_cover_time": "exact",
    "largest_component": "largest_component",
    "lazy": "lazy",
}
_COMMAND_BY_FUNCTION = {
    "cover_time": "graphwalks cover",
    "fit": "graphwalks fit",
    "fit_events": "graphwalks fit",
    "hitting_probabilities": "graphwalks hitting",
    "hitting_times": "graphwalks hitting",
    "limiting_distribution": "graphwalks stationary --start",
    "stationary_distributions": "graphwalks stationary",
}
_FLAG_BY_ARGUMENT = {"rng": "seed", "weights": "weight"}


class FlagFormatter(MessageFormatter):
    """Formats arguments, options and functions as the flags of one command."""

    def __init__(self, command: click.Command) -> None:
        self._options = {
            parameter.name: parameter
            for parameter in command.params
            if isinstance(parameter, click.Option)
        }

    def format_argument(self, name: str) -> str:
        """Return the flag for `name`, or `name` with spaces for underscores if it has no flag."""
        flag = self.format_option(_FLAG_BY_FUNCTION.get(name, name), ...)
        return flag or (name.replace("_", " ") if name.isidentifier() else name)

    def format_option(self, name: str, value: object) -> str | None:
        if (name, value) == ("weight", None):
            name, value = "unweighted", True
        option = self._options.get(_FLAG_BY_ARGUMENT.get(name, name))
        if option is None:
            return None
        if option.is_flag and value is False:
            return option.secondary_opts[-1] if option.secondary_opts else None
        if option.is_flag or value is ...:
            return option.opts[-1]
        if isinstance(value, list) and not option.multiple:
            value = ",".join(map(str, value))
        values = value if isinstance(value, tuple) and option.nargs > 1 else [value]
        return " ".join([option.opts[-1], *(shlex.quote(str(item)) for item in values)])

    def format_function(self, name: str) -> str | None:
        if name == "networkx.to_undirected":
            return self.format_option("directed", False)
        return (
            self.format_option(_FLAG_BY_FUNCTION[name], True)
            if name in _FLAG_BY_FUNCTION
            else _COMMAND_BY_FUNCTION.get(name)
        )
