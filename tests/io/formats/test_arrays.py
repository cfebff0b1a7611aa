"""NumPy, SciPy and MATLAB files, each written by its own library."""

import io
import pickle
import struct
import zlib
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import graphwalks as gw
from graphwalks.io import source
from tests.io.helpers import (
    get_arc_weights,
    get_error_message,
    get_remedy_options,
    make_named_file,
    read_graph,
    symmetrize,
)

CASES = Path(__file__).parent / "cases"
P = np.array([[0.75, 0.25], [0.5, 0.5]])
P_ARCS = {(0, 0): 0.75, (0, 1): 0.25, (1, 0): 0.5, (1, 1): 0.5}
SAVERS = {
    "npy": np.save,
    "dense npz": np.savez_compressed,
    **{
        f"{layout} npz": lambda file, A, layout=layout: sp.save_npz(
            file, sp.coo_array(A).asformat(layout)
        )
        for layout in ("csr", "csc", "coo", "dia", "bsr")
    },
    "dense mat": lambda file, A: scipy.io.savemat(file, {"A": A, "n": len(A)}),
    "sparse mat": lambda file, A: scipy.io.savemat(
        file, {"A": sp.csc_array(A)}, do_compression=True
    ),
}


def save_to_bytes(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["matrix.npy", "matrix.npz", "matrix.mat", "dict_of_dicts.json"])
def test_stationary_distribution_of_saved_matrix(name):
    distribution = gw.stationary_distribution(gw.Chain.read(CASES / name))
    assert list(distribution.values()) == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_entry_interpretation_is_independent_of_format(save):
    def read_array(array, **options):
        return read_graph(save_to_bytes(save, np.array(array)), "download", **options)

    assert get_arc_weights(read_array(P)) == P_ARCS
    assert get_arc_weights(read_array(P.T, transpose=True)) == P_ARCS
    assert list(read_array(P, states=["dry", "wet"])) == ["dry", "wet"]
    assert gw.Chain(read_array([[-1, 1], [3, -3]])).continuous
    path = read_array([[0, 0.3, 0], [0.3, 0, 2], [0, 2, 0]])
    assert not path.is_directed()
    assert get_arc_weights(path) == symmetrize({(0, 1): 0.3, (1, 2): 2})
    assert {"transpose": True} in get_remedy_options(save_to_bytes(save, P.T))
    assert {"normalize": True} in get_remedy_options(save_to_bytes(save, 0.7 * P))
    incidence = read_array([[0, 2, 0, 1], [1, 0, 0, 0], [0, 0, 3, 0]], bipartite=True)
    expected = {("L0", "R1"): 2, ("L0", "R3"): 1, ("L1", "R0"): 1, ("L2", "R2"): 3}
    assert get_arc_weights(incidence) == symmetrize(expected)


def test_edge_arrays():
    edges = np.array([[10, 20, 0.5], [20, 30, 2], [30, 40, 1], [40, 10, 4]])
    expected = {(int(u), int(v)): weight for u, v, weight in edges}
    content = save_to_bytes(np.save, edges)
    assert get_arc_weights(read_graph(content, directed=True)) == expected
    assert get_arc_weights(read_graph(content, directed=True, columns=(2, 1), weight=None)) == {
        (v, u): 1 for u, v in expected
    }
    edge_index = save_to_bytes(np.save, edges[:, :2].T.astype(int))
    assert get_arc_weights(read_graph(edge_index, directed=True)) == dict.fromkeys(expected, 1)
    archive = save_to_bytes(np.savez, edge_index=edges[:, :2].T, edge_weight=edges[:, 2])
    assert get_arc_weights(read_graph(archive, directed=True)) == expected
    archive = save_to_bytes(np.savez, edges=edges[:, :2], w=edges[:, 2])
    assert get_remedy_options(archive) == [{"weight": "w"}, {"weight": None}]
    assert {"columns": (1, 2)} in get_remedy_options(save_to_bytes(np.save, [[0, 1, 2], [1, 2, 0]]))
    square = save_to_bytes(np.save, edges[:3])
    assert list(read_graph(square, columns=(1, 2))) == [10, 20, 30, 40]


@pytest.mark.parametrize(
    "save", [np.savez, lambda file, **variables: scipy.io.savemat(file, variables)]
)
def test_variable_selection_and_state_names(save):
    content = save_to_bytes(save, P=P, Q=P - np.eye(2), states=["dry", "rainy"])
    assert get_remedy_options(content) == [{"member": "P"}, {"member": "Q"}]
    assert read_graph(content, member="P")["dry"]["rainy"]["weight"] == 0.25
    assert gw.Chain(read_graph(content, member="Q")).continuous
    assert "no variable is named 'R'" in get_error_message(content, member="R")


def test_suitesparse_problem():
    G = nx.karate_club_graph()
    A = nx.to_scipy_sparse_array(G, format="csc") / 7 + sp.eye_array(34)
    problem = {"name": "Newman/karate", "A": A, "Zeros": 0 * A, "aux": {"coord": np.ones((34, 2))}}
    actual = read_graph(save_to_bytes(scipy.io.savemat, {"Problem": problem}, do_compression=True))
    assert not actual.is_directed()
    assert nx.to_numpy_array(actual) == pytest.approx(A.toarray())


class UnpicklingTrap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_pickles_are_never_loaded():
    objects = np.array([[UnpicklingTrap()] * 2] * 2)
    for content in (
        save_to_bytes(np.save, objects),
        save_to_bytes(np.savez, objects),
        save_to_bytes(np.savez, format="csr", shape=(2, 2), data=objects),
        pickle.dumps(objects),
    ):
        assert "pickle" in get_error_message(content)
    assert get_arc_weights(read_graph(save_to_bytes(np.savez, P=P, extra=objects))) == P_ARCS


def build_matlab_file(element):
    return save_to_bytes(scipy.io.savemat, {})[:128] + element


def test_declared_shapes_are_limited():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    cells = save_to_bytes(scipy.io.savemat, {"s": {"c": np.full((1, 3), "a", object)}})
    for content in (
        save_to_bytes(np.lib.format.write_array_header_1_0, header),
        save_to_bytes(sp.save_npz, sp.coo_array((10**10, 10**10))),
        cells.replace(struct.pack("=4i", 5, 8, 1, 3), struct.pack("=4i", 5, 8, 10**5, 10**5)),
    ):
        with pytest.raises(gw.TooLargeError):
            gw.read(make_named_file(content, "data"))


@pytest.mark.parametrize("name", ["dense npz", "sparse mat"])
def test_inflation_is_limited(name, monkeypatch):
    monkeypatch.setattr(source, "MIN_DECOMPRESSION_LIMIT_BYTES", 2**16)
    with pytest.raises(gw.TooLargeError, match="without compression"):
        gw.read(make_named_file(save_to_bytes(SAVERS[name], np.ones((300, 300))), "data"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (save_to_bytes(np.save, np.arange(5)), "fit"),
        (save_to_bytes(np.save, P + 1j), "real numbers"),
        (save_to_bytes(np.save, np.full((4, 5), 0.2)), "square"),
        (save_to_bytes(np.save, P)[:-3], "not a valid NumPy array"),
        (save_to_bytes(scipy.io.savemat, {"P": P})[:-3], "truncated"),
        (save_to_bytes(scipy.io.savemat, {"n": 3}), "no matrices"),
        (
            build_matlab_file(
                struct.pack("=2I", 15, len(data := zlib.compress(b"\x63\0\0\0" + bytes(4)))) + data
            ),
            "unknown element type",
        ),
        (
            save_to_bytes(
                np.savez, format="csr", shape=(2, 2), data=[1], indices=[9], indptr=[0, 1, 1]
            ),
            "not a valid sparse matrix",
        ),
        (b"MATLAB 7.3 MAT-file" + bytes(200), "-v7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_files_are_rejected(content, message):
    assert message in get_error_message(content)


def test_corrupted_matlab_file_parses_or_raises_package_error():
    # SciPy's parser crashes the interpreter on several of these files.
    variables = {"Problem": {"A": sp.csc_array(P), "name": "x"}, "P": P}
    content, error_count = save_to_bytes(scipy.io.savemat, variables), 0
    for offset in range(128, len(content), 4):
        for word in (0, 14, 0x806, 2**31 - 1):
            corrupted = content[:offset] + struct.pack("=I", word) + content[offset + 4 :]
            try:
                assert len(gw.Chain.read(io.BytesIO(corrupted))) == 2
            except gw.GraphwalksError:
                error_count += 1
    assert error_count > 0
