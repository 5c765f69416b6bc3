from pathlib import Path

import pytest

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which are not part of the repository."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("needs the public tables in ../shared/data")
    return PUBLIC_DATA
