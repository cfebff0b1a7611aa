"""The pipeline from data and options to a fitted chain and its metadata."""

from collections.abc import Hashable, Sequence
from dataclasses import fields, replace
from itertools import compress

import networkx as nx
import numpy as np

from graphwalks.core.chain import Chain
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.fitting.final_states import FinalStates, check_single_sequence_end
from graphwalks.fitting.input.encoded_sequences import MISSING_CODE, EncodedSequences
from graphwalks.fitting.input.events import EventLogOptions
from graphwalks.fitting.input.sequences import encode_sequences, is_sequence
from graphwalks.fitting.input.types import Data, Options
from graphwalks.fitting.options import ModelOptions, Observations, build_observations, check_flag
from graphwalks.fitting.panel import (
    PanelLikelihood,
    ProfileLikelihood,
    VisitPairs,
    get_allowed_edge_keys,
    get_exact_arrival_mask,
)
from graphwalks.fitting.transition_counts import (
    TransitionCounts,
    apply_smoothing,
    count_states,
    count_transitions,
)


def read_data(
    data: Data, options: Options, *, check_ambiguity: bool = True
) -> tuple[EncodedSequences, ModelOptions, EventLogOptions | None]:
    """Encode sequences with the options of `fit`, or a table with those of `fit_events`.

    ``check_ambiguity=False`` skips the ambiguity checks on the rows of an event log.
    """
    model_option_names = [field.name for field in fields(ModelOptions)]
    is_log = bool(options.keys() & {"id", "time", "state"})
    data_option_names = (
        [field.name for field in fields(EventLogOptions)] if is_log else ["weights", "separator"]
    )
    for name in options.keys() - {*model_option_names, *data_option_names}:
        raise InputError(
            f"is not an option of {'fit_events' if is_log else 'fit'}, which has "
            f"{format_items(data_option_names + model_option_names, 30)}",
            argument=name,
        )
    model = ModelOptions(**{name: options[name] for name in model_option_names if name in options})
    data_options = {name: options[name] for name in data_option_names if name in options}
    if not is_log:
        return encode_sequences(data, **data_options), model, None
    if "id" not in options:
        raise InputError(
            "must name a column of the table",
            suggest_options("for one subject pass {}", id=None),
            argument="id",
        )
    log = EventLogOptions(**data_options)
    return log.encode_table(data, model, check_ambiguity=check_ambiguity), model, log


class FitPipeline:
    """A fit with its intermediate results, which the bootstrap reuses.

    Attributes
    ----------
    attributes
        The ``G.graph`` of the result.
    node_sequences
        The sequences encoded as nodes of the chain, which are contexts above order 1.
    panel, pair_indices
        For panel data: the likelihood of the binned visit pairs, and the index of the bin that
        each event contributes to, or `MISSING_CODE`.
    """

    def __init__(self, data: Data, options: Options) -> None:
        options = dict(options)
        self.as_chain = options.pop("as_chain", False)
        check_flag("as_chain", self.as_chain)
        sequences, model, log = read_data(data, options)
        observations = build_observations(sequences, model)
        count_table = count_transitions(observations, observations.sequences)
        implicit_absorbing: list[Hashable] = []
        is_censored = model.censored or (log is not None and log.implies_censoring)
        if model.end is None:
            final_states = FinalStates(observations, count_table)
            if not is_censored:
                final_states.check_censoring(is_event_log=log is not None)
            # Smoothing and order 0 would add exits to states that are absorbing in the data.
            if (model.smoothing or not model.order) and model.absorbing != []:
                implicit_absorbing = [
                    s
                    for s in final_states.get_absorbing_outcomes()
                    if s not in observations.absorbing
                ]
        if implicit_absorbing:
            observations = replace(
                observations, absorbing=observations.absorbing + implicit_absorbing
            )
            count_table = count_transitions(observations, observations.sequences)
        self.observations, self.model = observations, model
        self.attributes: Options = {}
        self.panel: PanelLikelihood | None = None
        self.node_sequences, self.count_table = self._count_at_order(count_table)
        _require_transitions(self.count_table, model.order)
        sinks = _find_undeclared_sinks(
            self.count_table if model.order else count_table, observations, self.node_sequences
        )
        if model.order and not (is_censored or model.smoothing):
            check_single_sequence_end(observations, self.count_table, model.order)
        self.attributes |= {
            "seen_only_last": sinks + implicit_absorbing,
            "fit": self._build_metadata(log),
        }
        if log and log.panel:
            self._fit_panel_rates(log)
        elif self.count_table.times is not None:
            _require_finite_rates(self.count_table)
        if model.smoothing:
            self.count_table = apply_smoothing(
                self.count_table, observations, model.order, model.smoothing
            )
        if model.order > 1:
            self.attributes["labels"] = _group_contexts_by_state(
                self.count_table.nodes, observations.atomic_states
            )

    def build_result(self) -> Chain | nx.DiGraph:
        """Return the fitted chain: a `Chain` if `as_chain` is set, otherwise a graph."""
        if self.as_chain:
            return self.count_table.to_chain(self.attributes)
        return self.count_table.to_graph(self.attributes)

    def _count_at_order(
        self, count_table: TransitionCounts
    ) -> tuple[EncodedSequences, TransitionCounts]:
        """Count at the model's order, storing lower-order counts to score sequence prefixes."""
        observations, order = self.observations, self.model.order
        if not order:
            return observations.sequences, count_states(observations, count_table.nodes)
        lower_order_counts: list[tuple[tuple[Hashable, ...], float]] = []
        atomic_states = set(observations.atomic_states)
        for length, node_sequences in enumerate(observations.iter_orders(order), 1):
            if length > 1:
                count_table = count_transitions(observations, node_sequences)
            if length < order and (
                observations.start is None or (node_sequences.codes == MISSING_CODE).any()
            ):
                lower_order_counts += zip(
                    count_table.iter_ngrams(length, atomic_states),
                    count_table.counts.tolist(),
                    strict=True,
                )
        if lower_order_counts:
            self.attributes["shorter_counts"] = lower_order_counts
        return node_sequences, count_table

    def _build_metadata(self, log: EventLogOptions | None) -> Options:
        """Build the metadata stored as ``G.graph["fit"]``."""
        model = self.model
        metadata = {
            "sequences": _to_python_number(self.node_sequences.weights.sum()),
            "transitions": _to_python_number(self.count_table.counts.sum()),
            "order": model.order,
            "start": model.start,
            "end": None if is_sequence(model.end) else model.end,
            "absorbing": self.observations.absorbing,
            "ignored_exits": _to_python_number(_count_ignored_exits(self.observations)),
            "smoothing": model.smoothing,
            "unit": self.node_sequences.unit,
        }
        if log and log.every is not None:
            metadata["every"] = log.every if isinstance(log.every, int | float) else str(log.every)
        return metadata

    def _fit_panel_rates(self, log: EventLogOptions) -> None:
        """Replace the count-over-time estimates with the panel maximum-likelihood rates."""
        count_table, observations = self.count_table, self.observations
        exact_mask = get_exact_arrival_mask(log.exact_arrivals, count_table)
        pairs, events = VisitPairs.from_observations(observations, count_table.nodes, exact_mask)
        if log.allowed is not None:
            terminal_mask = exact_mask | [
                node in observations.absorbing for node in count_table.nodes
            ]
            count_table = count_table.reindex_edges(
                get_allowed_edge_keys(log.allowed, count_table, terminal_mask)
            )
        pairs.require_possible(count_table, exact_mask)
        if not pairs.spans.any():
            raise InputError(
                "no time passes between the visits of any id", "use a finer time resolution"
            )
        summary, pair_indices = pairs.merge_pairs(bin_spans=True)
        self.panel = PanelLikelihood(summary, count_table.tails, count_table.heads, exact_mask)
        self.pair_indices = np.full(len(observations.sequences.codes), MISSING_CODE)
        self.pair_indices[events] = pair_indices
        initial_rates, _ = self.panel.maximize((count_table.counts + 0.5) / self.panel.exposures)
        unbinned_panel = replace(self.panel, visits=pairs.merge_pairs()[0])
        rates, log_likelihood = unbinned_panel.maximize(initial_rates)
        self.count_table = replace(count_table, rates=rates)
        edges = list(zip(*count_table.get_edge_labels(), strict=True))
        unidentified = list(
            compress(edges, ProfileLikelihood(self.panel, rates).find_unidentified())
        )
        if unidentified and not log.keep_unidentified:
            raise InputError(
                f"the visits cannot identify the rate of {format_items(unidentified)}: a very "
                "different or infinite rate has about the same likelihood",
                suggest_options("list fewer transitions with {}", allowed=...),
                "merge states",
                suggest_options("pass {} for one of the equally good fits", keep_unidentified=True),
            )
        self.attributes["fit"] |= {
            "panel": True,
            "exact_arrivals": list(compress(count_table.nodes, exact_mask)),
            "unidentified": unidentified,
            "log_likelihood": log_likelihood,
        }
        endpoints = ([count_table.nodes[k] for k in states] for states in summary[:2])
        columns = (*endpoints, summary.spans.tolist(), summary.counts.astype(int).tolist())
        self.attributes["visits"] = dict(zip(VisitPairs._fields, columns, strict=True))
        self.attributes["visits"]["correction"] = log_likelihood - self.panel.log_likelihood(rates)


def load_panel(count_table: TransitionCounts) -> PanelLikelihood:
    """Rebuild the panel likelihood from the binned visits stored in a fitted chain."""
    stored, labels = count_table.attributes["visits"], count_table.labels
    endpoints = (labels.get_indices(stored[name]) for name in ("tails", "heads"))
    visits = VisitPairs(
        *endpoints, *(np.array(stored[name], float) for name in ("spans", "counts"))
    )
    exact_mask = labels.get_mask(count_table.attributes["fit"]["exact_arrivals"])
    return PanelLikelihood(visits, count_table.tails, count_table.heads, exact_mask)


def _require_transitions(count_table: TransitionCounts, order: int) -> None:
    if not len(count_table.counts):
        raise InputError(
            f"the data contain no transition, which requires a sequence of {order + 1} states"
            + (" that differ" if count_table.times is not None else "")
        )


def _require_finite_rates(count_table: TransitionCounts) -> None:
    if not count_table.compute_exposures().all():
        state = count_table.nodes[count_table.tails[count_table.compute_exposures().argmin()]]
        raise InputError(
            f"{format_value(state)} is always left at the instant it is entered, so its rate would "
            "be infinite",
            "use a finer time resolution",
            "drop those events",
            suggest_options("leave out {}", continuous=...),
            state=state,
        )


def _group_contexts_by_state(
    nodes: Sequence[Hashable], atomic_states: list[Hashable]
) -> dict[Hashable, list[tuple]]:
    groups: dict[Hashable, list[tuple]] = {}
    atomic_set = set(atomic_states)
    for node in nodes:
        if isinstance(node, tuple) and node not in atomic_set:
            groups.setdefault(node[-1], []).append(node)
    return groups


def _find_undeclared_sinks(
    count_table: TransitionCounts, observations: Observations, node_sequences: EncodedSequences
) -> list[Hashable]:
    """Return the observed nodes that have no outgoing edge and were not declared terminal."""
    sinks = count_table.find_sinks()
    terminal = set(observations.terminal_states)
    nodes = [
        node for node in map(count_table.nodes.__getitem__, sinks.tolist()) if node not in terminal
    ]
    if nodes and observations.declared_states:
        observed_codes = set(np.unique(node_sequences.codes).tolist())
        return [node for node in nodes if node_sequences.states[node] in observed_codes]
    return nodes


def _count_ignored_exits(observations: Observations) -> float:
    """Return the total weight of the transitions out of states declared absorbing."""
    if not observations.absorbing:
        return 0
    sequences = observations.sequences
    next_codes = np.roll(sequences.codes, -1)
    transition_mask = (
        sequences.get_successor_mask()
        & (next_codes != sequences.codes)
        & (next_codes != MISSING_CODE)
    )
    exit_mask = transition_mask & sequences.get_event_mask(observations.absorbing)
    return sequences.repeat_per_event(sequences.weights)[exit_mask].sum()


def _to_python_number(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)
