"""`analyze`: select the sections of a report, and compute them in order."""

from collections.abc import Iterable, Iterator

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.states import Start
from graphwalks.core.validation import check_choice, check_fraction
from graphwalks.plot.attributes import compute_longitude_scale, get_node_coordinates
from graphwalks.report.context import ReportContext, SectionType
from graphwalks.report.elements import Section
from graphwalks.report.report import Report
from graphwalks.report.sections import SECTION_TYPES
from graphwalks.report.sections.assumptions import get_read_record
from graphwalks.report.sections.structure import summarize_size


def analyze(
    G: ChainLike,
    *,
    start: Start = None,
    sections: str | Iterable[str] | None = None,
    title: str | None = None,
    rtol: float | None = None,
    rng: Seed = None,
    weight: Weight = "weight",
    workers: Workers = None,
    progress: bool | None = None,
) -> Report:
    """Summarize the random walk on `G`.

    The report states its assumptions, and then has each section that applies to the chain. Each
    quantity is exact, an estimate with its 95% interval, or a proven bound. One that exceeds its
    budget is omitted, with the reason.

    Parameters
    ----------
    G
        A graph, `Chain` or transition matrix.
    start
        A state, ``{state: probability}`` or a set of states, for absorption and the cover time. By
        default the model's initial state, the start distribution of a fitted chain, or the only
        state with no incoming edge. Without any of these, absorption is reported for each start.
    sections
        The sections to compute, from ``"structure"``, ``"matrix"``, ``"absorption"``,
        ``"stationary"``, ``"pagerank"``, ``"groups"``, ``"hitting"``, ``"centrality"``,
        ``"mixing"`` and ``"cover"``. By default, those that suit the chain.
    title
        The heading; by default it names the graph or its file.
    rtol
        The relative half-width of the cover time's 95% interval. By default 1%, or 5% where that
        would take more than a few seconds.
    rng
        A seed or NumPy Generator for the estimates.
    weight
        The edge attribute to read, a function ``(u, v, data)``, or None for unit weights.
    workers
        A thread count, an Executor, or None for all available cores.
    progress
        Whether to show a progress bar; None shows one in an interactive session.

    Returns
    -------
    Report
        The summary, which can be printed, saved as HTML or converted to a dict.

    Examples
    --------
    >>> report = gw.analyze(nx.cycle_graph(5), rng=1)
    >>> report.to_dict()["stationary"][0]
    {'state': 0, 'probability': 0.2}
    >>> round(report.to_dict()["cover_time"]["value"])
    10
    """
    builder = ReportBuilder(
        G,
        start=start,
        sections=sections,
        title=title,
        rtol=rtol,
        rng=rng,
        weight=weight,
        workers=workers,
        progress=progress,
    )
    return builder.build_report(list(builder.iter_sections()))


class ReportBuilder:
    """Validates the arguments of `analyze`, and computes one section at a time.

    `skip` names sections to leave out of those that `sections` selects.
    """

    def __init__(
        self,
        G: ChainLike,
        *,
        start: Start = None,
        sections: str | Iterable[str] | None = None,
        skip: Iterable[str] = (),
        title: str | None = None,
        rtol: float | None = None,
        rng: Seed = None,
        weight: Weight = "weight",
        workers: Workers = None,
        progress: bool | None = None,
    ) -> None:
        named_keys = frozenset() if sections is None else _check_section_keys(sections)
        selected_keys = SECTION_TYPES.keys() if sections is None else named_keys
        self._keys = (selected_keys - _check_section_keys(skip)) | {"assumptions"}
        if not isinstance(title, str | None):
            raise InputError(f"must be a string, not {format_value(title)}", argument="title")
        rtol = None if rtol is None else check_fraction("rtol", rtol)
        Runner(workers, False)  # Validates `workers` before any slow computation.
        chain = get_snapshot(G, weight)
        self._context = ReportContext(
            G, chain, start, named_keys, rtol, to_generator(rng), workers, progress
        )
        self._coordinates = points = get_node_coordinates(G)
        if points is not None:
            self._coordinates = points * (compute_longitude_scale(G, None, points), 1)
        record = get_read_record(chain)
        name = record["file"] if record else chain.attributes.get("name")
        self.title = f"The random walk on {name or 'this graph'}" if title is None else title

    def iter_sections(self) -> Iterator[Section]:
        """Compute the selected sections, and yield each one that is displayed."""
        self._context.data["left_out"] = []
        summarize_size(self._context)
        for key, section_type in SECTION_TYPES.items():
            if key in self._keys and (section := self._compute_section(section_type)):
                yield section

    def build_report(self, sections: list[Section]) -> Report:
        """Build the report from all the results of `iter_sections`."""
        return Report(self._context, self.title, sections, self._coordinates)

    def _compute_section(self, section_type: SectionType) -> Section | None:
        context, key = self._context, section_type.key
        is_named = key in context.named_sections
        heading = key, section_type.title, section_type.description
        if obstacle := section_type.find_obstacle(context):
            sentences = [f"This section does not apply, because {obstacle}."]
            return Section(*heading, sentences=sentences) if is_named else None
        is_partial = section_type.is_about_core and not context.is_irreducible
        section = Section(*heading, f"About {context.describe_core()}." if is_partial else "")
        is_truncated = section_type.depends_on_truncation and context.data["truncated"]
        if is_truncated and not is_named:
            reason = "it depends on where the chain was truncated"
            context.data["left_out"].append({"what": f"the section {key!r}", "why": reason})
            return None
        with section.omit_on_failure(f"the section {key!r}"):
            section_type.fill(context, section)
        if is_truncated:
            section.sentences.insert(0, "These values depend on where the chain was truncated.")
        for name, reason in section.omissions.items():
            section.sentences.append(f"Omitted {name}: {reason}.")
            suffix = " of the largest component" if is_partial else ""
            context.data["left_out"].append({"what": name + suffix, "why": reason})
        is_empty = not (section.sentences or section.tables)
        return section if not is_empty and (is_named or section_type.is_shown(context)) else None


def _check_section_keys(keys: str | Iterable[str]) -> frozenset[str]:
    is_collection = isinstance(keys, Iterable) and not isinstance(keys, str)
    return frozenset(
        check_choice("sections", key, tuple(SECTION_TYPES))
        for key in (keys if is_collection else [keys])
    )
