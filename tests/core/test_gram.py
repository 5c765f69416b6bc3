"""The sparse solver against a dense one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ridgebeam.core.gram import factorised, weighted_gram


@pytest.mark.parametrize(
    "counts", [[600], [600, 3], [600, 90]], ids=["no border", "full border", "thin border"]
)
def test_a_system_of_levels_is_solved_as_a_dense_one_is(counts):
    random, rows = np.random.default_rng(0), 1500
    design = np.hstack([np.eye(count)[random.integers(count, size=rows)] for count in counts])
    gram = weighted_gram(sparse.csc_array(design), random.uniform(0.5, 2, rows))
    ridge, pull = random.uniform(0.1, 1, sum(counts)), random.normal(size=sum(counts))
    expected = np.linalg.solve(gram.toarray() + np.diag(ridge), pull)
    assert_allclose(factorised(gram, ridge)(pull), expected, atol=1e-9)
