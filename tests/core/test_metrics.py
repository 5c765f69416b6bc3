import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as peer
from statsmodels.api import OLS, add_constant

from ridgebeam.core.metrics import metrics, paired_difference, ratio_study


def sales(rows, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.lognormal(12, 0.5, rows)
    return truth, 3 * truth**0.9 * rng.lognormal(0, 0.15, rows), rng.integers(0, 4, rows).astype(float)


@pytest.mark.parametrize("rows", [2, 51, 200])
def test_matches_scikit_learn(rows):
    truth, predicted, _ = sales(rows)
    relative = np.abs(predicted / truth - 1)
    assert metrics(truth, predicted) == pytest.approx(
        {
            "mse": peer.mean_squared_error(truth, predicted),
            "mse_se": stats.sem((truth - predicted) ** 2),
            "rmse": peer.root_mean_squared_error(truth, predicted),
            "mae": peer.mean_absolute_error(truth, predicted),
            "r2": peer.r2_score(truth, predicted),
            "bias": np.mean(predicted - truth),
            "mdape_percent": 100 * np.median(relative),
            "within_10_percent": np.mean(relative <= 0.1),
            "within_20_percent": np.mean(relative <= 0.2),
        }
    )


@pytest.mark.parametrize("rows", [51, 200])
def test_the_ratio_study_follows_the_iaaos_definitions(rows):
    truth, predicted, _ = sales(rows)
    ratios = predicted / truth
    median = np.median(ratios)
    value = (truth + predicted / median) / 2
    assert ratio_study(truth, predicted) == pytest.approx(
        {
            "median_ratio": median,
            "cod": 100 * np.mean(np.abs(ratios - median)) / median,
            "prd": np.mean(ratios) / np.average(ratios, weights=truth),
            "prb": OLS((ratios - median) / median, add_constant(np.log2(value))).fit().params[1],
        }
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("score", [metrics, ratio_study])
def test_weights_act_as_repeats_at_any_scale(score, seed):
    truth, predicted, counts = sales(30, seed)
    weighted = score(truth, predicted, counts)
    assert score(truth, predicted, counts * 2e11) == pytest.approx(weighted)
    repeated = score(truth.repeat(counts.astype(int)), predicted.repeat(counts.astype(int)))
    assert weighted | {"mse_se": 0} == pytest.approx(repeated | {"mse_se": 0})


def test_the_weighted_standard_error_is_the_spread_over_samples():
    rng = np.random.default_rng(0)
    scores = [metrics(rng.normal(size=200), np.zeros(200), rng.exponential(size=200)) for _ in range(1000)]
    typical = np.sqrt(np.mean([score["mse_se"] ** 2 for score in scores]))
    assert typical == pytest.approx(np.std([score["mse"] for score in scores]), rel=0.08)


def test_undefined_figures_are_none():
    assert metrics(np.full(7, 14.62), np.arange(7.0))["r2"] is None
    assert metrics(np.ones(1), np.zeros(1))["mse_se"] is None
    assert metrics(np.zeros(3), np.ones(3))["mdape_percent"] is None
    assert metrics(np.array([1e200, 1.0]), np.zeros(2))["mse"] is None
    assert set(metrics(np.empty(0), np.empty(0)).values()) == {None}
    assert set(metrics(np.ones(2), np.ones(2), np.zeros(2)).values()) == {None}
    assert ratio_study(np.array([1.0, 0.0]), np.ones(2)) is None
    assert ratio_study(np.full(7, 14.62), np.full(7, 3.3))["prb"] is None
    assert paired_difference(np.ones(1), np.zeros(1)) == {
        "difference": 1,
        "se": None,
        "lower": None,
        "upper": None,
    }


def test_a_miss_of_exactly_a_tenth_is_within_it():
    assert metrics(np.array([1.0, 0.0]), np.array([1.1, 5.0]))["within_10_percent"] == 1


@pytest.mark.parametrize("rows", [2, 5, 6, 12, 500])
def test_paired_difference_matches_students_interval(rows):
    first, second, _ = sales(rows)
    found, expected = paired_difference(first, second), stats.ttest_rel(first, second).confidence_interval()
    assert found["difference"] == pytest.approx(np.mean(expected))
    assert found["upper"] - found["lower"] == pytest.approx(expected.high - expected.low, rel=2e-4)
