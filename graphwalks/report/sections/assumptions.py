"""The assumptions: how the input was read, the start, and any truncation."""

from collections.abc import Mapping
from typing import Any, TypedDict

from graphwalks.core.formatting import format_count, format_labels
from graphwalks.core.snapshot import Snapshot
from graphwalks.io.record import describe_reading
from graphwalks.report.context import EXAMPLE_STATE_COUNT, ReportContext, SectionType
from graphwalks.report.elements import Section

_START_ORIGINS = {
    "given": "as given",
    "model": "the model's initial state",
    "fit": "as observed in the fitted sequences",
    "source": "the only state with no incoming edge",
}


class AssumptionData(TypedDict):
    name: object
    read: Mapping[str, object] | None
    rescaled: object
    only_rows: object
    only_columns: object
    truncated: bool
    start_origin: str | None


def get_read_record(chain: Snapshot) -> dict[str, Any] | None:
    """Return the record of how `chain` was read from a file, or None."""
    record = chain.attributes.get("read")
    return record if isinstance(record, dict) and "direction_reason" in record else None


def _fill_section(context: ReportContext, section: Section) -> None:
    attributes, record = context.chain.attributes, get_read_record(context.chain)
    data = AssumptionData(
        name=attributes.get("name") or None,
        read=record,
        rescaled=attributes.get("rescaled"),
        only_rows=attributes.get("only_rows"),
        only_columns=attributes.get("only_columns"),
        truncated=attributes.get("truncated") is True,
        start_origin=context.start_origin,
    )
    context.data |= data
    sentences = section.sentences
    sentences += describe_reading(record) if record else _describe_graph(context, data)
    if not context.chain.continuous:
        sentences.append(f"Time is discrete: {_describe_step(context)}.")
    if data["truncated"]:
        sentences.append(
            f"The chain is truncated to {format_count(len(context.chain), 'state')}, and every "
            "value is that of the truncated chain. Hitting, mixing and cover times depend on the "
            "truncation, and appear only if their section is named (sections=, --only)."
        )
    if context.start_origin is not None:
        option = "" if context.start_origin == "given" else " (to change it: start=, --start)"
        sentences.append(
            f"The walk starts from {context.describe_start()}, "
            f"{_START_ORIGINS[context.start_origin]}{option}."
        )
    elif context.transient_mask.any():
        sentences.append(
            "No start was given (start=, --start), so absorption is reported for each start."
        )


def _describe_graph(context: ReportContext, data: AssumptionData) -> list[str]:
    chain = context.chain
    sentences = [f"The edges are {'directed' if chain.directed else 'undirected'}."]
    if chain.continuous:
        sentences.append("Time is continuous: the weights are rates.")
    if isinstance(data["rescaled"], float):
        sentences.append(f"Rows were rescaled to sum to 1, by at most {data['rescaled']:.2%}.")
    for labels, role in (
        (data["only_rows"], "row, so never entered"),
        (data["only_columns"], "column, so absorbing"),
    ):
        if isinstance(labels, list):
            names = format_labels(labels[:EXAMPLE_STATE_COUNT], len(labels))
            sentences.append(f"Only a {role}: {names}.")
    if count := int((chain.weights.get_degrees() == 0).sum()):
        sentences.append(f"A state with no outgoing edge is absorbing; this chain has {count:,}.")
    return sentences


def _describe_step(context: ReportContext) -> str:
    weights = context.chain.weights.data
    if (weights == weights[:1]).all():
        return "each step follows an edge chosen uniformly"
    if context.has_normalized_weights:
        return "the weights are transition probabilities"
    return "each step follows an edge with probability proportional to its weight"


SECTION = SectionType("assumptions", "Assumptions", "how the input was interpreted", _fill_section)
