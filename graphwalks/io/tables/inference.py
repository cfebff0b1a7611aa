"""The ordered list of rules that interpret a table, and the error that names every option needed.

The topics are decided in order. For each, the first rule that returns a `Decision` settles it: an
explicit option, then the file's declaration, then the header names, then the structure. A rule
that finds conflicting evidence raises `FileFormatError` with the options that resolve it.
"""

from collections.abc import Callable
from typing import Any

from graphwalks.core.errors import FileFormatError, InputError, Remedy
from graphwalks.io.tables import edge_rules, header_rules, shape_rules
from graphwalks.io.tables.layout import Decision, Layout

RULES: tuple[tuple[str, Callable[[Layout], Decision | None]], ...] = (
    ("matrix", shape_rules.apply_option),
    ("matrix", shape_rules.read_declaration),
    ("matrix", shape_rules.match_names),
    ("matrix", shape_rules.check_entries),
    ("matrix", shape_rules.check_dimensions),
    ("header", header_rules.apply_option),
    ("header", header_rules.read_declaration),
    ("header", header_rules.skip_size_lines),
    ("header", header_rules.match_default_names),
    ("header", header_rules.match_names),
    ("header", header_rules.check_recurrence),
    ("endpoints", edge_rules.apply_endpoint_option),
    ("endpoints", edge_rules.match_endpoint_names),
    ("endpoints", edge_rules.reject_index_column),
    ("endpoints", edge_rules.check_first_columns),
    ("weight", edge_rules.apply_weight_option),
    ("weight", edge_rules.read_weight_declaration),
    ("weight", edge_rules.match_weight_name),
    ("weight", edge_rules.check_unused_columns),
    ("bipartite", edge_rules.apply_bipartite_option),
    ("bipartite", edge_rules.match_node_names),
    ("bipartite", edge_rules.check_shared_ids),
    # `EdgePairs` applies the option, and the structural rules, to every format.
    ("direction", edge_rules.read_direction_column),
    ("direction", edge_rules.read_direction_declaration),
    ("direction", edge_rules.match_direction_names),
)

_MAX_RETRIES, _MAX_RETRIED_BYTES = 40, 2**26
_MAX_REMEDIES = 8


def apply_rules(layout: Layout) -> None:
    """Fill in ``layout.decisions``, and record the evidence. A matrix needs only one decision."""
    for topic, rule in RULES:
        if topic not in layout.decisions and (decision := rule(layout)):
            layout.decisions[topic] = decision
            layout.context.evidence[topic] = decision.evidence
            if decision.remedies:
                note = decision.evidence[0].upper() + decision.evidence[1:]
                layout.context.add_note(note, *decision.remedies)
            if layout["matrix"]:
                return


def read_with_complete_remedies[T](read: Callable[[dict[str, Any]], T], byte_count: int) -> T:
    """Return ``read({})``; if it raises, make each remedy hold every option that it needs.

    Each remedy is tried by calling `read` with its options. It is extended by the remedies of any
    further error, and dropped if that error has none. A large file is retried less often.
    """
    retry_count = min(_MAX_RETRIES, _MAX_RETRIED_BYTES // max(byte_count, 1))

    def find_next_error(options: dict[str, Any]) -> InputError | None:
        nonlocal retry_count
        try:
            if ... not in options.values() and (retry_count := retry_count - 1) >= 0:
                read(options)
        except InputError as error:
            return error
        return None

    def complete(error: InputError, chosen: dict[str, Any]) -> tuple[list[str], list[Remedy]]:
        causes, remedies = [error.message.cause], list[Remedy]()
        for remedy in error.remedies:
            options = {**chosen, **remedy.options}
            if not remedy.options:
                remedies.append(remedy)
            elif not chosen.keys().isdisjoint(remedy.options):
                continue
            elif not (next_error := find_next_error(options)):
                remedies.append(Remedy(remedy.text, options))
            else:
                next_causes, extended = complete(next_error, options)
                if concrete := [r.options for r in extended if r.options]:
                    causes += next_causes if len(causes) == 1 else []
                    remedies += [Remedy(remedy.text, concrete[0])]
                    remedies += [Remedy("{}", other) for other in concrete[1:]]
                remedies += [r for r in extended if r.function]
        return causes, remedies

    try:
        return read({})
    except FileFormatError as error:
        causes, remedies = complete(error, {})
        if not remedies or remedies == list(error.remedies):
            raise
        # Each later cause loses its location, "file, line n: ".
        later_causes = dict.fromkeys(cause.split(": ", 1)[-1] for cause in causes[1:])
        other_remedies = {r.function or r.text: r for r in remedies if not r.options}
        option_remedies = [r for r in remedies if r.options][:_MAX_REMEDIES]
        combined = FileFormatError(
            "; also, ".join([causes[0], *later_causes]),
            *(r for r in other_remedies.values() if not r.function),
            *option_remedies,
            *(r for r in other_remedies.values() if r.function),
            line=error.line,
        )
        combined.state = error.state
        raise combined from None
