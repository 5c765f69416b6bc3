from pathlib import Path

import pytest

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which are not part of the repository."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("needs the public tables in ../shared/data")
    return PUBLIC_DATA


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_worker = hasattr(session.config, "workerinput")
    if session.config.getoption("no_skips") and not is_worker and reporter.stats.get("skipped"):
        reporter.write_line("\nFailing, because tests were skipped under --no-skips.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
