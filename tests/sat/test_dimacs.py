import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw
from graphwalks import sat
from tests.agreement import assert_covers

MINIMAL_CNF = "p cnf 4 2\n1 -2 0\n2 3 0\n"
deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=300)
tokens = st.sampled_from(
    [*"00012-٣cp%#x\n\r\0\x1c", "-1", "-3", "+2", "1.5", "1_0", "cnf", "9" * 30]
)


@pytest.mark.parametrize(
    "content",
    [
        MINIMAL_CNF,
        "c café\nc\np cnf 4  2 \n 1 -2 0\n2 3 0\n%\n0\n\n",
        MINIMAL_CNF + "0\n",
        "\ufeff" + MINIMAL_CNF.replace("\n", "\r\n"),
        MINIMAL_CNF.replace("\n", "\r"),
        MINIMAL_CNF.replace(" ", "\t").upper(),
        "p cnf 4 2\n1\n-2\n0 +2\nc between\n3",
    ],
)
def test_equivalent_encodings_give_same_formula(content, tmp_path):
    path = tmp_path / "f.cnf"
    path.write_bytes(content.encode())
    compressed = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(path.read_bytes())))
    for source in (path, str(path), io.StringIO(content), compressed):
        formula = sat.read_dimacs(source)
        assert (formula, formula.variables, formula.kind) == ([[1, -2], [2, 3]], 4, "cnf")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no formula"),
        (b"c\n1 2 0\n", "line 2: expected 'p cnf"),
        (b"p edge 2 1\ne 1 2\n", "line 1: expected 'p cnf"),
        (b"p cnf 2 1\n\n1 2.0 0\n", "line 3: '2.0'"),
        (b"p cnf 2 2\n1 0\n-3 0\n", "line 3: -3 exceeds"),
        (b"p cnf 2 3\n1 0\n2 0\n", "declares 3 clauses, but 2 follow"),
        (b"p cnf 2 2\n1 2\n-1 2\n", "a 0 is missing"),
        (b"p cnf 2 2\n1 0\n%\n2 0\n", "but 1 follow"),
        (MINIMAL_CNF.encode("utf-16"), "UTF-8"),
    ],
)
def test_malformed_file_error_names_cause(content, message):
    with pytest.raises(gw.FileFormatError, match=message):
        sat.read_dimacs(io.BytesIO(content))


def test_limits_and_missing_files(tmp_path, monkeypatch):
    with pytest.raises(gw.TooLargeError, match="1,000,000,000 variables"):
        sat.read_dimacs(io.StringIO("p cnf 1000000000 1\n1 0"))
    with pytest.raises(gw.InputError, match=r"cannot read .*absent"):
        sat.read_dimacs(tmp_path / "absent")
    monkeypatch.setattr("graphwalks.sat.dimacs.MAX_CHARACTERS", 10)
    with pytest.raises(gw.TooLargeError, match="limit"):
        sat.read_dimacs(io.StringIO(MINIMAL_CNF))


def test_header_sets_kind_and_variable_count():
    terms, clauses = (sat.read_dimacs(io.StringIO(f"p {k} 5 1\n1 2 0")) for k in ("dnf", "cnf"))
    assert sat.count_dnf(terms).value == 8
    assert len(sat.solve(clauses).assignment) == 5
    assert not sat.satisfies(terms, {1: True, 2: False})
    with pytest.raises(gw.InputError, match="not a CNF"):
        sat.solve(terms)
    with pytest.raises(gw.InputError, match="not a DNF"):
        sat.count_dnf(clauses)


def test_fuzzed_input_parses_or_raises_package_error():
    formulas = []

    @deterministic_settings
    @given(
        st.sampled_from([b"", b"p cnf 3 1\n", b"p cnf 3 2\n", b"p dnf 3 2\n", b"p cnf 0 0\n"]),
        st.binary(max_size=30)
        | st.lists(tokens, max_size=9).map(lambda line: " ".join(line).encode())
        | st.lists(st.sampled_from([b"0", b"1", b"-2", b"3"]), max_size=5).map(b" ".join),
    )
    def parse_input(header, body):
        try:
            formula = sat.read_dimacs(io.BytesIO(header + body))
        except gw.FileFormatError:
            return
        formulas.append(formula)
        assert all(0 < abs(x) <= formula.variables for clause in formula for x in clause)
        if formula.kind == "dnf":
            assert 0 <= sat.count_dnf(formula, rng=0).value <= 1.1 * 2**formula.variables
        elif not all(formula):
            with pytest.raises(gw.InputError, match="empty clause"):
                sat.solve(formula, rng=0)
        elif result := sat.solve(formula, rng=0):
            assert sat.satisfies(formula, result.assignment)

    parse_input()
    # Without this check, a parser that rejects every input would pass.
    assert {formula.kind for formula in formulas if formula} == {"cnf", "dnf"}


@settings(deterministic_settings, max_examples=60)
@given(
    st.lists(st.lists(st.integers(-9, 9).filter(bool), max_size=4), max_size=6),
    st.sampled_from(" \n\t"),
)
def test_clauses_round_trip(clauses, separator):
    body = separator.join(str(x) for clause in clauses for x in [*clause, 0])
    assert sat.read_dimacs(io.StringIO(f"p cnf 9 {len(clauses)}\n{body}")) == clauses


@pytest.mark.parametrize(
    ("name", "variables", "clause_count"),
    [("uf20-01", 20, 91), ("uf20-02", 20, 91), ("uf50-01", 50, 218), ("uf100-01", 100, 430)],
)
def test_satlib_files_are_solved(real_data, name, variables, clause_count):
    formula = sat.read_dimacs(real_data / "formulas" / f"{name}.cnf")
    assert (formula.variables, len(formula)) == (variables, clause_count)
    assignment = sat.solve(formula, rng=0).assignment
    assert all(any(assignment[abs(x)] == (x > 0) for x in clause) for clause in formula)


def test_unsatisfiable_satlib_file_reports_not_found(real_data):
    result = sat.solve(sat.read_dimacs(real_data / "formulas/uuf50-01.cnf"), max_flips=10**5, rng=0)
    assert result.status == "not found"
    assert result.failure_probability > 0.99


def test_real_dnf_file(real_data):
    formula = sat.read_dimacs(real_data / "formulas" / "test.dnf")
    assert (formula.variables, len(formula)) == (32, 19)
    assert_covers(sat.count_dnf(formula, epsilon=0.01, rng=0), 178_892_800)
