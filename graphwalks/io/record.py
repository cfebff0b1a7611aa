"""A human-readable description of how a file was read."""

from collections.abc import Mapping
from typing import Any

lazy from graphwalks.io.registry import get_format_title


def describe_reading(record: Mapping[str, Any]) -> list[str]:
    """Describe how a file was read.

    Parameters
    ----------
    record
        The dictionary ``G.graph["read"]`` of a graph returned by `read`.

    Returns
    -------
    list of str
        Sentences on the format, direction, weights and any inferences made.

    Examples
    --------
    >>> import io
    >>> G = gw.read(io.StringIO("from,to,count\\na,b,3\\n"))
    >>> print(*describe_reading(G.graph["read"]), sep="\\n")
    Read <input> as an edge list.
    Directed, because the columns are named 'from' and 'to'.
    The weights are from 'count'.
    1 state has no way out, and is absorbing.
    """
    weight, dead_end_count = record["weight"], record["dead_ends"]
    direction = "Directed" if record["directed"] else "Undirected"
    sentences = [
        f"Read {record['file']} as {get_format_title(record['format'])}.",
        f"{direction}, because {record['direction_reason']}.",
        "No weights were read."
        if weight is None
        else f"The weights are from {_describe_weight_source(weight)}.",
    ]
    if record.get("continuous"):
        sentences.append("Time is continuous: the weights are rates.")
    if record["rescaled"]:
        change = f"{100 * record['rescaled']:.2g}%"
        sentences.append(f"Rows were rescaled to sum to 1, by at most {change}.")
    if dead_end_count == 1:
        sentences.append("1 state has no way out, and is absorbing.")
    elif dead_end_count:
        sentences.append(f"{dead_end_count:,} states have no way out, and are absorbing.")
    return [*sentences, *record["notes"]]


def _describe_weight_source(weight: str) -> str:
    if weight == "entries":
        return "the entries"
    return weight if weight.startswith("column ") else repr(weight)
