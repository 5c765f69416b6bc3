import numpy as np
import pytest

from ridgebeam.features.block import Inputs
from ridgebeam.features.curves import Curve
from ridgebeam.features.gaps import Gaps
from ridgebeam.features.products import Products
from ridgebeam.features.surface import Grids, Surface

GRIDS = Grids(np.array([0, 1]), np.array([47.5, -122.2]), np.array([0.2, 0.3]), 6)


def line(column):
    return Curve(column, np.array([-10.0, 10]), np.array([[-10.0], [10]]))


@pytest.fixture
def places():
    return Inputs(np.random.default_rng(0).normal([47.5, -122.2, 0], [0.2, 0.3, 1], (200, 3)), None)


def test_products_multiply_columns_and_contrasts():
    values = np.random.default_rng(0).normal(size=(50, 3))
    x, y, z = values.T
    terms = np.array([[0, 1, -1], [0, 1, 2], [3, -1, -1], [2, 3, -1]])
    block = Products([line(0), line(1), line(2)], np.array([[0, 1]]), [line(0)], terms)
    expected = np.column_stack([x * y, x * y * z, x - y, z * (x - y)])
    weights, inputs = np.array([1.0, -2, 3, 0.5]), Inputs(values, None)
    np.testing.assert_allclose(block.expand(inputs), expected, atol=1e-12)
    np.testing.assert_allclose(block.predictor(weights)(inputs), expected @ weights, atol=1e-12)
    assert block.owners() == [(0, 1), (0, 1, 2), (0, 1), (0, 1, 2)]


def test_the_tents_of_each_grid_add_up_to_one(places):
    keys, heights = GRIDS.tents(places)
    assert heights.min() >= 0
    for depth in range(GRIDS.depths):
        np.testing.assert_allclose((heights * (Grids.depth_of(keys) == depth)).sum(axis=0), 1)


@pytest.fixture
def surface(places):
    keys = np.unique(GRIDS.tents(places)[0])
    keys, scaled_by = np.r_[keys[::2], keys[:40]], np.r_[np.full(len(keys[::2]), -1), np.zeros(40, int)]
    return Surface(GRIDS, [line(2)], keys, scaled_by)


def test_a_surface_predicts_as_its_terms_do(surface, places):
    weights = np.random.default_rng(1).normal(size=surface.size)
    np.testing.assert_allclose(
        surface.predictor(weights)(places), surface.expand(places) @ weights, atol=1e-12
    )


def test_a_surface_has_no_jumps(surface):
    predict = surface.predictor(np.random.default_rng(1).normal(size=surface.size))
    walk = predict(Inputs(np.linspace([47.3, -122.5, 1], [47.7, -122.0, 1], 20_000), None))
    assert np.abs(np.diff(walk)).max() < 0.01 * np.ptp(walk)


def test_far_and_unknown_places_have_no_effect(surface):
    values = np.array([[0, 0, 1], [1e300, -1e300, 1], [47.5, -122.2, 1], [47.5, -122.2, 1]])
    missing = np.zeros((4, 3), bool)
    missing[2, 1] = True
    effects = surface.predictor(np.ones(surface.size))(Inputs(values, missing))
    assert (effects == 0).tolist() == [True, True, True, False]


def test_gaps_flag_the_missing_cells():
    block, values = Gaps(np.array([1])), np.zeros((2, 2))
    assert block.expand(Inputs(values, np.eye(2, dtype=bool))).tolist() == [[0], [1]]
    assert block.expand(Inputs(values, None)).tolist() == [[0], [0]]
