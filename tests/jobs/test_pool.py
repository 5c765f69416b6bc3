import pytest

from ridgebeam.errors import RidgebeamError, Unavailable
from ridgebeam.jobs.pool import Pool
from ridgebeam.settings import Settings


def test_a_foreign_error_is_logged_by_its_place_and_not_by_its_message(caplog):
    def read_cell(_, cell):
        return float(cell)

    def allocate(_, size):
        return bytes(size)

    pool = Pool(Settings(fit_niceness=0))
    try:
        with pytest.raises(RidgebeamError) as error:
            pool.run(read_cell, "a private cell", lambda: None)
        with pytest.raises(Unavailable, match="more memory"):
            pool.run(allocate, 2**60, lambda: None)
    finally:
        pool.close()
    assert error.value.status == 500
    assert f":{read_cell.__code__.co_firstlineno + 1} " in caplog.text
    assert "private" not in caplog.text + error.value.detail
