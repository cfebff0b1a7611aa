"""If ARPACK omits an eigenvalue, the filter polynomial check truncates the result before it."""

import numpy as np
import pytest
import scipy.sparse as sp

import graphwalks as gw
from graphwalks.analysis.spectrum import leading_eigenvalues
from graphwalks.solvers.spectral import leading
from tests.solvers.families import build_kronecker_sum


@pytest.fixture(params=[False, True], ids=["steps", "rates"])
def torus(request, monkeypatch):
    """Build a drifting torus above the dense size limit, its sorted keys, and the sort key."""
    monkeypatch.setattr(leading, "MAX_FULL_SPECTRUM_STATES", 100)
    Q = build_kronecker_sum(*(0.45 * (np.roll(np.eye(n), 1, 1) - np.eye(n)) for n in (13, 17)))
    row_eigenvalues, column_eigenvalues = (
        np.exp(2j * np.pi * np.arange(n) / n) - 1 for n in (13, 17)
    )
    values = 0.45 * np.add.outer(row_eigenvalues, column_eigenvalues).ravel()
    if request.param:
        return gw.Chain.from_generator(Q), np.sort(values.real)[::-1], np.real
    return gw.Chain(Q + sp.eye_array(13 * 17)), np.sort(abs(1 + values))[::-1], np.abs


def test_complete_eigenvalue_list_is_not_truncated(torus):
    chain, expected, sort_key = torus
    assert sort_key(leading_eigenvalues(chain, 7)) == pytest.approx(expected[:7], abs=1e-6)


def test_eigenvalue_list_is_truncated_at_missing_pair(torus, monkeypatch):
    chain, expected, sort_key = torus
    compute_spectra = leading._compute_spectra

    def omit_conjugate_pair(*arguments):
        runs = [
            leading.sort_eigenvalues(run, chain.continuous) for run in compute_spectra(*arguments)
        ]
        return [np.delete(run, [3, 4]) for run in runs]

    monkeypatch.setattr(leading, "_compute_spectra", omit_conjugate_pair)
    assert sort_key(leading_eigenvalues(chain, 7)) == pytest.approx(expected[:3], abs=1e-6)
