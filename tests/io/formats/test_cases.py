"""Edge cases of each format, compared with the graphs in ``expected.json``."""

import json
from pathlib import Path

import pytest

import graphwalks as gw
from tests.io.helpers import get_arc_weights, get_error_message, read_graph, symmetrize

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
EXPECTED_ERRORS = {
    "dot_label_rows_short.dot": "not probabilities",
    "dot_charset_latin1.dot": "encoding='cp1252'",
    "dot_label_automaton.dot": "not probabilities",
    "metis_unequal_weights.graph": "line 3: nodes 2 and 3",
    "gexf_dynamic_weight_by_title.gexf": "changes over time",
    "storm_rewards.trans.rew": "companion of a model",
    "xlsx_formula_not_cached.xlsx": "no saved values",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_case_matches_expected_graph(name):
    content, expected = (CASES / name).read_bytes(), EXPECTED[name]
    if name in EXPECTED_ERRORS:
        assert expected == "refuse" or expected["refusal_acceptable"]
        assert EXPECTED_ERRORS[name] in get_error_message(content, name)
        return
    G = read_graph(content, name)
    edges = {(u, v): weight for u, v, weight in expected["edges"]}
    assert list(G) == expected["nodes"]
    assert G.is_directed() == expected["directed"] or expected["either_direction"]
    assert get_arc_weights(G) == pytest.approx(edges if G.is_directed() else symmetrize(edges))
    assert gw.Chain(G).continuous == expected.get("continuous", False)
