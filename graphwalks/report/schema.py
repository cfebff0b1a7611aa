"""The schema of `Report.to_dict`, composed of the declarations of the sections."""

from typing import TypedDict

from graphwalks.report.sections.absorption import Absorption
from graphwalks.report.sections.assumptions import AssumptionData
from graphwalks.report.sections.centrality import CentralityData
from graphwalks.report.sections.cover import CoverData
from graphwalks.report.sections.groups import GroupData
from graphwalks.report.sections.hitting import HittingData
from graphwalks.report.sections.matrix import MatrixData
from graphwalks.report.sections.mixing import MixingData
from graphwalks.report.sections.pagerank import PageRankData
from graphwalks.report.sections.stationary import StationaryData
from graphwalks.report.sections.structure import PeriodData, StructureData


class IrreducibleSummary(
    PeriodData, StationaryData, GroupData, CentralityData, MixingData, CoverData
):
    """The quantities of an irreducible chain. A key is absent if it was not computed."""


class ComponentSummary(IrreducibleSummary):
    description: str
    states: int
    edges: int
    exits_removed: int


class Omission(TypedDict):
    what: str
    why: str


class ReducibleSummary(TypedDict, total=False):
    absorption: Absorption
    largest_component: ComponentSummary


class ReportData(
    AssumptionData,
    StructureData,
    MatrixData,
    HittingData,
    PageRankData,
    IrreducibleSummary,
    ReducibleSummary,
):
    left_out: list[Omission]
