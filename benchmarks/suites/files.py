"""Reading and writing files, beside networkx's readers and writers."""

import atexit
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import scipy.io
import scipy.sparse as sp

import graphwalks as gw
from benchmarks.harness import DATA_DIRECTORY, Case, Comparison
from graphwalks.io.tables import read_table
from graphwalks.io.tables.sequences import read_sequences

LINE_COUNT = 5_000_000
PEER_DIVISOR = 5
"""networkx reads a fifth of a long list and its time is scaled up, which flatters it."""


@cache
def get_temporary_directory() -> Path:
    path = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, path)
    return path


@cache
def write_edge_list(lines: int, row: str = "{} {}\n") -> Path:
    rng = np.random.default_rng(0)
    tails, heads = rng.integers(lines // 10, size=(2, lines)).tolist()
    weights = rng.uniform(0.1, 9, lines).round(3).tolist()
    with tempfile.NamedTemporaryFile(
        "w", suffix=".txt", dir=get_temporary_directory(), delete=False
    ) as file:
        file.writelines(map(row.format, tails, heads, weights, strict=True))
    return Path(file.name)


def compare_long_list(row: str, **peer_options: object) -> Comparison:
    path, part, tenth = (
        write_edge_list(LINE_COUNT // divisor, row) for divisor in (1, PEER_DIVISOR, 10)
    )
    return Comparison(
        lambda: gw.Chain.read(path),
        {"networkx": lambda: nx.read_edgelist(part, **peer_options)},
        scale={"networkx": PEER_DIVISOR},
        tenth=lambda: gw.Chain.read(tenth),
    )


def compare_with_polars(row: str, directed: bool | None) -> Comparison:
    """Compare with polars' reader and a CSR matrix, which check and infer nothing."""
    path = write_edge_list(LINE_COUNT, row)

    def read_with_polars() -> sp.csr_array:
        frame = pl.read_csv(path, separator=" ", has_header=False)
        tails, heads, *weights = (column.to_numpy() for column in frame)
        shape = (LINE_COUNT // 10,) * 2
        matrix = sp.csr_array(
            (weights[0] if weights else np.ones(len(tails)), (tails, heads)), shape
        )
        return matrix + matrix.T if directed is False else matrix

    return Comparison(
        lambda: gw.Chain.read(path, directed=directed), {"polars, scipy": read_with_polars}
    )


def compare_read_as_graph() -> Comparison:
    path, tenth = write_edge_list(LINE_COUNT // 10), write_edge_list(LINE_COUNT // 100)
    return Comparison(
        lambda: gw.read(path),
        {"networkx": lambda: nx.read_edgelist(path, nodetype=int)},
        tenth=lambda: gw.read(tenth),
    )


@cache
def build_weighted_graph(nodes: int) -> nx.Graph:
    G = nx.barabasi_albert_graph(nodes, 4, seed=0)
    weights = np.random.default_rng(0).uniform(0.1, 9, G.number_of_edges()).tolist()
    nx.set_edge_attributes(G, dict(zip(G.edges, weights, strict=True)), "weight")
    return nx.relabel_nodes(G, "v{}".format)


def write_graph(extension: str, nodes: int) -> Path:
    path = get_temporary_directory() / f"{nodes}.{extension}"
    gw.write(build_weighted_graph(nodes), path)
    return path


def compare_read(extension: str, peer: Callable[[Path], object]) -> Comparison:
    path, tenth = write_graph(extension, 5000), write_graph(extension, 500)
    return Comparison(
        lambda: gw.read(path), {"networkx": lambda: peer(path)}, tenth=lambda: gw.read(tenth)
    )


def compare_write(
    extension: str, peer: Callable[[nx.Graph, Path], object], chain: bool
) -> Comparison:
    G, path = build_weighted_graph(5000), get_temporary_directory() / f"out.{extension}"
    source, tenth = (
        gw.Chain(graph) if chain else graph for graph in (G, build_weighted_graph(500))
    )
    return Comparison(
        lambda: gw.write(source, path),
        {"networkx": lambda: peer(G, path)},
        tenth=lambda: gw.write(tenth, path),
    )


def compare_matrix_market() -> Comparison:
    path, tenth = write_graph("mtx", 50_000), write_graph("mtx", 5000)
    return Comparison(
        lambda: gw.Chain.read(path),
        {
            "scipy, networkx": lambda: nx.from_scipy_sparse_array(
                scipy.io.mmread(path, spmatrix=False)
            )
        },
        tenth=lambda: gw.Chain.read(tenth),
    )


def time_dense_matrix() -> Comparison:
    def write_matrix(size: int) -> Path:
        path = get_temporary_directory() / f"matrix{size}.csv"
        np.savetxt(path, np.random.default_rng(0).dirichlet(np.ones(size), size), delimiter=",")
        return path

    path, tenth = write_matrix(1000), write_matrix(316)
    return Comparison(lambda: gw.Chain.read(path), tenth=lambda: gw.Chain.read(tenth))


def time_read_table() -> Comparison:
    path, tenth = (
        write_edge_list(lines, "u{},p{},{}\n") for lines in (LINE_COUNT // 10, LINE_COUNT // 100)
    )
    return Comparison(lambda: read_table(path), tenth=lambda: read_table(tenth))


def time_read_sequences() -> Comparison:
    def prepare_read(lines: int) -> Callable[[], object]:
        path = write_edge_list(lines, "u{},p{},{}\n")
        return lambda: read_sequences(path, header=False, id="1", state="2", time="3")

    return Comparison(prepare_read(LINE_COUNT // 10), tenth=prepare_read(LINE_COUNT // 100))


def compare_real_file(name: str, peer: Callable[[Path], object]) -> Comparison:
    path = DATA_DIRECTORY / "graphs" / name
    return Comparison(lambda: gw.Chain.read(path), {"networkx": lambda: peer(path)})


def read_csv(path: Path) -> nx.Graph:
    return nx.from_pandas_edgelist(pd.read_csv(path), edge_attr="weight")


def iter_cases() -> Iterable[Case]:
    weighted = {"nodetype": int, "data": [("weight", float)]}
    cases = [
        Case("Chain.read, 5M edges", partial(compare_long_list, "{} {}\n", nodetype=int), target=5),
        Case(
            "Chain.read, 5M weighted edges",
            partial(compare_long_list, "{} {} {}\n", **weighted),
            target=5,
        ),
        Case("Chain.read, 5M named edges", partial(compare_long_list, "v{} v{}\n"), target=5),
        Case("read, 500k edges as a graph", compare_read_as_graph),
        Case("Chain.read, Matrix Market", compare_matrix_market),
        Case("Chain.read, 1000 x 1000 matrix", time_dense_matrix),
        Case("read_table, 500k rows", time_read_table),
        Case("read_sequences, 500k events", time_read_sequences),
    ]
    cases += [
        Case(
            f"Chain.read beside polars, 5M {kind} edges, directed={directed}",
            partial(compare_with_polars, row, directed),
            target=1 / 1.5,
        )
        for kind, row in (("unweighted", "{} {}\n"), ("weighted", "{} {} {}\n"))
        for directed in (True, False, None)
    ]
    readers = {"gml": nx.read_gml, "graphml": nx.read_graphml, "gexf": nx.read_gexf}
    readers |= {"net": nx.read_pajek, "dot": nx.nx_agraph.read_dot, "csv": read_csv}
    cases += [
        Case(f"read, {extension}", partial(compare_read, extension, peer))
        for extension, peer in readers.items()
    ]
    writers = {"txt": nx.write_weighted_edgelist, "gml": nx.write_gml, "net": nx.write_pajek}
    writers |= {"graphml": nx.write_graphml, "gexf": nx.write_gexf}
    cases += [
        Case(f"write, {extension}", partial(compare_write, extension, peer, False))
        for extension, peer in writers.items()
    ]
    cases += [Case("write, txt from a Chain", partial(compare_write, "txt", writers["txt"], True))]
    if DATA_DIRECTORY.is_dir():
        peers = {"wiki-Vote.txt": partial(nx.read_edgelist, create_using=nx.DiGraph)}
        peers |= {"dolphins.gml": nx.read_gml, "piedmont.graphml": nx.read_graphml}
        peers |= {"out.dolphins": partial(nx.read_edgelist, comments="%")}
        cases += [
            Case(f"Chain.read, {name}", partial(compare_real_file, name, peer))
            for name, peer in peers.items()
        ]
    return cases
