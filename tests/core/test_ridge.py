"""Ridge paths against the pseudo-inverse of the stacked problem, on either side of the tridiagonal route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgebeam.core.ridge import ridge_path


@pytest.mark.parametrize("terms", [40, 170])
@pytest.mark.parametrize("flaw", [None, "copies", "zeros", "few rows"])
def test_a_path_matches_least_squares_on_the_stacked_rows(terms, flaw):
    random = np.random.default_rng(terms)
    design = random.normal(size=(terms // 2 if flaw == "few rows" else 3 * terms, terms))
    if flaw == "copies":
        design[:, -5:] = design[:, :5]
    if flaw == "zeros":
        design[:, 7] = 0
    target, lambdas = random.normal(size=len(design)), np.array([1e3, 1, 1e-3, 0])

    path = ridge_path((design.T @ design)[None], (target @ design)[None], lambdas)[0]
    for weights, lam in zip(path.T, lambdas, strict=True):
        stacked = np.vstack([design, np.sqrt(lam) * np.eye(terms)])
        assert_allclose(weights, np.linalg.lstsq(stacked, np.pad(target, (0, terms)))[0], atol=1e-9)
