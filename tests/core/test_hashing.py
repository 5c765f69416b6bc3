import struct

import numpy as np
import pytest
from scipy import stats

from ridgebeam.core.hashing import hash_rows, mix
from ridgebeam.core.sketch import SIZE, Sketch


def split_mix(value, seed):
    value = (value + (seed + 1) * 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def test_hashes_are_plain_integer_arithmetic():
    """So they are the same on every platform, and stored sketches stay valid."""
    assert mix(np.zeros(1, np.uint64), 0)[0] == 0xE220A8397B1DCDAF  # SplitMix64's first output from 0
    total = 0
    for column, cell in enumerate([7.0, 0.1, -3e9]):
        (bits,) = struct.unpack("<Q", struct.pack("<d", cell))
        total += (bits ^ bits >> 20 ^ bits >> 32 ^ bits >> 52) * (split_mix(column, 1) | 1)
    assert hash_rows(np.array([[0.1, -3e9]]), np.array([7.0]))[0] == split_mix(total, 0)


def test_equal_rows_hash_alike_in_any_place_or_layout():
    rng = np.random.default_rng(0)
    values, order = rng.choice([0.0, 1.5, np.nan], (5000, 30)), rng.permutation(5000)
    moved = np.asfortranarray(np.where(values == 0, -0.0, values)[order])
    assert (hash_rows(moved) == hash_rows(values)[order]).all()


@pytest.mark.parametrize("pair", [(0, 1), (-1, 1), (2, 3), (1e6, 1e6 + 1), (1, np.nextafter(1, 2))])
def test_tables_of_two_values_neither_collide_nor_cluster(pair):
    hashes = hash_rows(np.where(np.arange(2**17)[:, None] >> np.arange(17) & 1, *np.array(pair, float)))
    assert len(np.unique(hashes)) == len(hashes)
    folds = 5 * (mix(hashes, 1) % 5) + mix(hashes, 2) % 5
    for cells in (hashes >> 56, hashes & 255, folds):
        assert stats.chisquare(np.bincount(cells.astype(int))).pvalue > 1e-4


def draws(rng, rows, kinds):
    return hash_rows(np.floor(rng.exponential(kinds, (rows, 1))))


@pytest.mark.parametrize("kinds", [3, 100, 3000, 1e12])
@pytest.mark.parametrize(("trained", "scored"), [(1000, 10), (1000, 5000), (400, 400)])
def test_fresh_rows_are_no_overlap(kinds, trained, scored):
    rng = np.random.default_rng(0)
    for _ in range(200):
        sketch = Sketch.of(np.sort(draws(rng, trained, kinds)))
        assert sketch.overlap(draws(rng, scored, kinds)) == 0


def test_reused_rows_are_counted():
    rng = np.random.default_rng(1)
    unique, common = draws(rng, 1000, 1e12), draws(rng, 1000, 1000)
    assert Sketch.of(np.sort(unique)).overlap(np.append(draws(rng, 500, 1e12), unique[0])) == 1
    assert Sketch.of(np.sort(unique.repeat(2))).overlap(unique[:40]) == 40
    assert Sketch.of(np.sort(common)).overlap(common[:300]) == 300


def test_a_large_table_is_sampled():
    rng = np.random.default_rng(2)
    trained = draws(rng, 300_000, 1e15)
    sketch = Sketch.of(np.sort(trained))
    assert len(sketch.smallest) == SIZE
    assert sketch.overlap(np.append(trained[:10_000], draws(rng, 9000, 1e15))) == pytest.approx(
        10_000, rel=0.06
    )
