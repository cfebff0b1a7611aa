"""The explicit model format of PRISM and Storm: transitions in ``.tra``, labels in ``.lab``.

The writer uses Storm's dialect: Storm ignores the rest of the first line, which can therefore hold
the metadata, whereas PRISM's dialect has no such field.

References
----------
PRISM manual, appendix "Explicit Model Files".
"""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphwalks.core.conversion.matrices import is_row_stochastic, rescale_rows
from graphwalks.core.csr import MAX_ARCS, Arcs
from graphwalks.core.errors import Message, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.io.direction import DirectionHint, make_declared_hint
from graphwalks.io.edge_arrays import EdgeArrays, build_edge_arrays, convert_ids_to_indices
from graphwalks.io.label_serialization import label_from_json
from graphwalks.io.metadata import (
    decode_value,
    extract_comment_metadata,
    resolve_numbered_states,
    wrap_metadata_errors,
)
from graphwalks.io.numbers import is_count
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import Source, load_source
from graphwalks.io.tables.columns import EndpointColumns
from graphwalks.io.tables.delimited import DelimitedTable
from graphwalks.io.tables.edge_columns import load_edges
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import select_entry_weights, validate_probabilities
from graphwalks.io.write_context import UNPRINTABLE, WriteContext, join_lines

_MODEL_TYPE_COMMENT = re.compile(r"#\s*Transitions\s*\((\w+)\)", re.I)
_HEADER_WITH_METADATA = re.compile(r"([dc]tmc) (#[^\n]*+)")
_SECTION = re.compile(
    r"\n# *(?=(?:Labels|States|State rewards|Transition rewards|Reward structure)\b)", re.I
)
_ACTION = re.compile(r"(?<=[0-9.])[ \t]++[A-Za-z_\[][^\n]*+")
_DECLARED_LABEL = re.compile(r'(\d+)="([^"]*)"')


def read_tra(context: ReadContext) -> EdgeArrays:
    text = context.text
    if header_match := _HEADER_WITH_METADATA.match(text):
        extract_comment_metadata(context, [header_match[2]])
        text = header_match[1] + text[header_match.end() :]
    body_offset = re.match(r"(?:\s|#[^\n]*+)*+", text).end()  # type: ignore[union-attr]
    body, *sections = _SECTION.split(
        text[body_offset:]
    )  # PRISM can export a whole model as one file.
    table = DelimitedTable(context, text[:body_offset] + _ACTION.sub("", body), SPACE)
    model_type, sizes, line = _parse_header(table)
    tails, heads, weights = _parse_transitions(table)
    if sizes and sizes[1] != len(tails):
        cause = f"{sizes[1]:,} transitions are declared, but {len(tails):,} follow"
        raise context.make_error(cause, line=line)
    state_count = sizes[0] if sizes else int(max(tails.max(initial=-1), heads.max(initial=-1))) + 1
    context.validate_node_count(state_count, line)
    tails, heads = (
        convert_ids_to_indices(context, ids, 0, state_count, table.find_row_line)
        for ids in (tails, heads)
    )
    with wrap_metadata_errors(context):
        is_placeholder = np.isin(tails, context.metadata.get("dead_ends", []))
    # The writer's loop at a dead end is a real transition once that row has been edited.
    is_placeholder &= (tails == heads) & (weights == 1) & (np.bincount(tails)[tails] == 1)
    keep_mask = ~is_placeholder
    if model_type:
        context.attributes["continuous"] = model_type == "ctmc"
    states = States(resolve_numbered_states(context, 0, state_count), distinct=True)
    _add_labels(context, states, [part for part in sections if part[:6].lower() == "labels"])
    if context.transpose:
        tails, heads = heads, tails
    weighted = select_entry_weights(context)
    endpoints = (tails[keep_mask], heads[keep_mask])
    hint = DirectionHint(True, "it lists transitions")
    edge_arrays = build_edge_arrays(
        context, states.labels, *endpoints, weights[keep_mask] if weighted else None, hint
    )
    if weighted and not (context.is_continuous() or context.normalize):
        rate_remedies = (
            [] if model_type else [suggest_options("if they are rates, {}", continuous=True)]
        )

        def find_line(state: int) -> int | None:
            return table.find_row_line(int((tails == state).argmax()))

        edge_arrays.arcs = validate_probabilities(
            context, states, edge_arrays.arcs, find_line, *rate_remedies
        )
        if not model_type and context.continuous is None:
            context.add_note("Time is taken as discrete, as the rows sum to 1", *rate_remedies)
    _restore_weights(context, edge_arrays)
    undirected = context.metadata.get("directed") is False and context.directed is None
    if undirected and not edge_arrays.arcs.find_asymmetric_pair():
        edge_arrays.directed = False
        context.direction_reason = Message(make_declared_hint(False).reason)
    return edge_arrays


def write_tra(context: WriteContext) -> str:
    chain, arcs = context.chain, context.chain.weights
    context.build_rows(context.format_state_numbers(0))  # Called only to populate the metadata.
    dead_end_mask = arcs.get_degrees() == 0
    if not (
        chain.continuous
        or (is_row_stochastic(arcs) and rescale_rows(chain.labels, arcs)[0] is arcs)
    ):
        context.metadata["weights"] = arcs.data.tolist()
        arcs = chain.steps.select(~dead_end_mask[chain.steps.get_row_indices()])
    if dead_end_mask.any():  # Storm requires an outgoing transition from every state.
        context.metadata["dead_ends"] = np.flatnonzero(dead_end_mask).tolist()
        arcs = Arcs.wrap_csr(
            arcs.tocsr() + sp.diags_array(dead_end_mask.astype(float), format="csr")
        )
    context.metadata |= {} if chain.directed else {"directed": False}
    context.sidecar = "lab", _format_labels(chain.attributes.get("labels"), chain.labels)
    header_lines = [f"{'ctmc' if chain.continuous else 'dtmc'} # {context.format_metadata_line()}"]
    columns = (
        map(repr, column.tolist()) for column in (arcs.get_row_indices(), arcs.indices, arcs.data)
    )
    return join_lines(header_lines, zip(*columns, strict=True))


def is_generated_label_file(content: bytes, model: Source) -> bool:
    """Return whether `content` is the unedited .lab file that `write` produced with `model`."""
    context = ReadContext(model)
    header_match = _HEADER_WITH_METADATA.match(context.text)
    if header_match is None:
        return False
    extract_comment_metadata(context, [header_match[2]])
    states = States(context.metadata.get("states", range(MAX_ARCS)), distinct=True)
    return content == _format_labels(_get_stored_labels(context), states).encode()


def _format_label_name(name: object) -> str:
    return re.sub(rf"[\s#{UNPRINTABLE}]|^$", "_", str(name))


def _format_labels(labels: object, states: States) -> str:
    """Format the .lab file. Storm requires one with an initial state, by default state 0."""
    indices_by_label: dict[str, set[int]] = {"init": set()}
    for name, members in labels.items() if isinstance(labels, dict) else ():
        if isinstance(members, list | tuple | set | frozenset):
            indices = indices_by_label.setdefault(_format_label_name(name), set())
            indices.update(states.get_index(state) for state in members if state in states)
    indices_by_label["init"] = indices_by_label["init"] or {0}
    rows: dict[int, list[str]] = {}
    for name, indices in indices_by_label.items():
        for state in indices:
            rows.setdefault(state, [str(state)]).append(name)
    return join_lines(
        ["#DECLARATION", " ".join(indices_by_label), "#END"], (tuple(rows[i]) for i in sorted(rows))
    )


def _parse_header(table: DelimitedTable) -> tuple[str, list[int], int | None]:
    """Return the model type or "", PRISM's state and transition counts, and the line number."""
    context = table.context
    model_type = next(
        (match[1].lower() for match in map(_MODEL_TYPE_COMMENT.match, table.comments) if match), ""
    )
    line, cells = table.sample[0] if table.sample else (1, [])
    is_storm = len(cells) == 1 and cells[0].isalpha()
    model_type = cells[0].lower() if is_storm else model_type
    next_cells = table.sample[1].cells if len(table.sample) > 1 else []
    if model_type not in ("", "dtmc", "ctmc") or (len(cells) == 3 and len(next_cells) == 4):
        model = model_type.upper() or "MDP"
        raise context.make_error(
            f"this is a nondeterministic model ({model}), not a Markov chain", line=line
        )
    if is_storm:
        table.drop_rows(1)
        return model_type, [], line
    return model_type, *table.pop_size_line((2,), "states and transitions")


def _parse_transitions(table: DelimitedTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not table.sample:
        return np.empty(0), np.empty(0), np.empty(0)
    line, cells = table.sample[0]
    if ":" in "".join(cells):
        raise table.context.make_error(
            "the row form is not read", "export one transition a line", line=line
        )
    if len(cells) != 3:
        raise table.context.make_error("expected two states and a probability or rate", line=line)
    edges = load_edges(table, 3, EndpointColumns(0, 1), 2, [])
    for node, label in enumerate(edges.labels):
        if not is_count(str(label)):
            row = int(((edges.tails == node) | (edges.heads == node)).argmax())
            cause = f"{format_value(label)} is not a state's number"
            raise table.context.make_error(cause, line=table.find_row_line(row))
    ids = np.array(edges.labels).astype(np.int64)
    assert edges.weights is not None
    return ids[edges.tails], ids[edges.heads], edges.weights


def _restore_weights(context: ReadContext, edge_arrays: EdgeArrays) -> None:
    """Restore the unnormalized weights in the metadata, if they match the probabilities."""
    stored_weights = context.metadata.get("weights")
    if not isinstance(stored_weights, list) or len(stored_weights) != len(edge_arrays.arcs.data):
        return
    if all(isinstance(weight, float) and 0 < weight < np.inf for weight in stored_weights):
        arcs = edge_arrays.arcs._replace(data=np.array(stored_weights))
        steps = Snapshot(edge_arrays.labels, arcs).steps
        if np.array_equal(
            steps.data[(arcs.get_degrees() > 0)[steps.get_row_indices()]], edge_arrays.arcs.data
        ):
            edge_arrays.arcs = arcs


def _get_stored_labels(context: ReadContext) -> Any:
    """Return the ``labels`` graph attribute in the metadata, or None."""
    with wrap_metadata_errors(context):
        version_1_labels = context.metadata.get("labels", {})
        labels = {name: list(label_from_json(v)) for name, v in version_1_labels.items()}
        return decode_value(context.metadata.get("graph", {})).get("labels", labels or None)


def _add_labels(context: ReadContext, states: States, sections: list[str]) -> None:
    """Load the state labels from the `labels` option, a section, a .lab file or the metadata."""
    source, path = context.source, context.labels
    if path is None and sections:
        context.attributes["labels"] = _parse_labels(source, f"#{sections[0]}", states)
        return
    stored_labels = _get_stored_labels(context)
    if path is None:
        path = next(filter(None, map(source.find_sidecar, ("lab", "LAB", "lab.gz"))), None)
    if path is None:
        context.attributes |= {"labels": stored_labels} if stored_labels else {}
        return
    source = load_source(path)
    labels = _parse_labels(source, source.decode_text(context.encoding), states)
    if "version" in context.metadata and context.labels is None:
        written_labels = _parse_labels(source, _format_labels(stored_labels, states), states)
        if labels == written_labels:
            return
        # An unedited label gets its stored name back, and the writer's default "init" is dropped.
        unedited_names = {name for name in labels if labels[name] == written_labels.get(name)}
        stored_items = stored_labels.items() if isinstance(stored_labels, dict) else ()
        labels = {
            name: [state for state in members if state in states]
            for name, members in stored_items
            if _format_label_name(name) in unedited_names and isinstance(members, Collection)
        } | {name: members for name, members in labels.items() if name not in unedited_names}
    context.attributes["labels"] = labels
    context.add_note(f"The labels are from {source.name}")


def _parse_labels(source: Source, text: str, states: States) -> dict[str, list[Any]]:
    """Parse a .lab file, with PRISM's numbered declarations or Storm's #DECLARATION block."""
    labels: dict[str, list[Any]] = {}
    names: dict[str, str] = {}
    in_declaration = False
    for line, content in enumerate(map(str.strip, text.split("\n")), 1):
        if content.startswith("#") or not content:
            in_declaration = content.upper() == "#DECLARATION" or (in_declaration and not content)
        elif in_declaration or (not names and _DECLARED_LABEL.match(content)):
            words = [(word, word) for word in content.split()]
            names |= dict(words if in_declaration else _DECLARED_LABEL.findall(content))
            labels = {name: [] for name in names.values()}
        else:
            state, *keys = content.replace(":", " ", 1).split() or [""]
            if not (is_count(state) and int(state) < len(states) and set(keys) <= names.keys()):
                raise source.make_error(
                    f"expected one of the {len(states):,} states and its declared labels, not "
                    f"{format_value(content)}",
                    suggest_options("name the right file with {}", labels=...),
                    line=line,
                )
            for key in keys:
                labels[names[key]].append(states[int(state)])
    return labels
