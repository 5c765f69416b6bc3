import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import SplineTransformer

from ridgebeam.features.block import Inputs
from ridgebeam.features.curves import learn_curves


def terms(curves, values):
    return curves.expand(Inputs(values, None))


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    return np.column_stack([rng.normal(size=500), rng.lognormal(size=500), rng.integers(0, 4, 500)])


def test_a_curve_spans_the_cubic_splines(values):
    x, y = values[:, :1], np.sin(2 * values[:, 0])
    ours = terms(learn_curves(x, [0]), x)
    theirs = SplineTransformer(n_knots=9, knots="quantile", include_bias=False).fit_transform(x)
    assert ours.shape == theirs.shape
    fits = [LinearRegression().fit(basis, y).predict(basis) for basis in (ours, theirs)]
    np.testing.assert_allclose(*fits, atol=0.02)


def test_the_predictor_matches_the_terms_inside_and_outside_the_range(values):
    curves = learn_curves(values, [0, 1, 2])
    weights = np.random.default_rng(1).normal(size=curves.size)
    rows = np.vstack([values, values * 3 - 2, np.full((1, 3), 1e308), np.full((1, 3), -1e308)])
    predicted = curves.predictor(weights)(Inputs(rows, None))
    np.testing.assert_allclose(predicted, terms(curves, rows) @ weights, atol=1e-10)
    assert len(curves.owners()) == curves.size


def test_unit_and_offset_change_nothing(values):
    moved = values * 1e6 + 1.7e12
    np.testing.assert_allclose(
        terms(learn_curves(moved, [0, 1, 2]), moved),
        terms(learn_curves(values, [0, 1, 2]), values),
        atol=1e-7,
    )


def test_a_constant_column_has_no_curve():
    curves = learn_curves(np.ones((5, 1)), [0])
    assert curves.predictor(np.empty(0))(Inputs(np.ones((2, 1)), None)).tolist() == [0, 0]
