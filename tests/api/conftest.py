import pytest

from tests.api.sales import SALES, fit
from tests.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One worker and no key. `houses` is a linear model of SALES, and no test changes it."""
    with Server(tmp_path_factory.mktemp("open"), max_held_cells=20_000) as server:
        fit(server, "houses", SALES)
        yield server


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """Two workers with both keys."""
    with Server(
        tmp_path_factory.mktemp("keyed"), workers=2, api_key="all-s3cret", read_key="read-s3cret"
    ) as server:
        fit(server, "houses", SALES)
        yield server
