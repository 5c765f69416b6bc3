import numpy as np
import pytest

from ridgebeam.core.conformal import MAX_SCORES, Calibration


def rows(rng, count):
    """Skewed, heavy-tailed noise that grows toward both ends of the prediction, and with the first signal."""
    predicted, signals = rng.normal(12, 0.5, count), rng.exponential(size=(count, 3))
    spread = 0.1 * (1 + 1.5 * (predicted - 12) ** 2) * (1 + 0.5 * signals[:, 0])
    return predicted, spread * (rng.standard_t(4, count) - rng.exponential(size=count) + 1), signals


def covered(calibration, held_out, level=0.9):
    predicted, residuals, signals = held_out
    lower, upper = calibration.bounds(predicted, signals, level)
    return (lower <= predicted + residuals) & (predicted + residuals <= upper)


@pytest.mark.parametrize("count", [9, 19, 99, 159, 399])
def test_coverage_is_right_on_average_from_few_rows(count):
    rng = np.random.default_rng(count)
    shares = [covered(Calibration.of(*rows(rng, count)), rows(rng, 300)).mean() for _ in range(400)]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.012 if count < 99 else 0.005)


@pytest.mark.parametrize("seed", range(3))
def test_coverage_holds_in_each_fifth(seed):
    rng = np.random.default_rng(seed)
    calibration, fresh = Calibration.of(*rows(rng, 4000)), rows(rng, 20_000)
    inside = covered(calibration, fresh)
    assert 0.88 < inside.mean() < 0.92
    for key in (fresh[0], fresh[2][:, 0]):
        assert inside[key.argsort()].reshape(5, -1).mean(axis=1).min() > 0.86


def test_few_rows_give_the_textbook_order_statistic():
    calibration = Calibration.of(np.zeros(19), -np.arange(1.0, 20), np.empty((19, 0)))
    assert calibration.bounds(np.array([100.0]), np.empty((1, 0)), 0.9) == (82, 118)
    assert [Calibration.rows_needed(level) for level in (0.1, 0.8, 0.9, 0.95, 0.99)] == [1, 4, 9, 19, 99]


@pytest.mark.parametrize("level", [1e-9, 0.3, 0.7, 0.9, 0.975, 0.9999, 0.99999])
def test_the_rows_needed_are_enough_and_storage_is_bounded(level):
    count = Calibration.rows_needed(level)
    calibration = Calibration.of(np.zeros(count), np.arange(1.0, count + 1), np.empty((count, 0)))
    assert calibration.rows == count
    assert len(calibration.scores) <= MAX_SCORES
    assert calibration.bounds(np.zeros(1), np.empty((1, 0)), level)[1] == pytest.approx(
        max((count + 1) * level, 1)
    )


def test_exact_fits_and_far_inputs_give_finite_bounds():
    predicted, residuals, signals = rows(np.random.default_rng(0), 500)
    for kept in (0, predicted > 12, 1):
        calibration = Calibration.of(predicted, residuals * kept, signals)
        assert np.isfinite(calibration.bounds(np.array([1e12]), np.full((1, 3), 1e12), 0.9)).all()
