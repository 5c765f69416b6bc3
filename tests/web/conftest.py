import csv
import shutil
from pathlib import Path

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="session")
def hostile_names():
    return ["<img src=x onerror=alert(1)>", "=1+1", "[red]x", r"$\frac{$", "__proto__", "面積 {{ 7*7 }}"]


@pytest.fixture(scope="session")
def hostile_table(hostile_names, tmp_path_factory):
    """Each name is a column and a level. The first is also the target and the file's name."""
    path = tmp_path_factory.mktemp("hostile") / f"{hostile_names[0]}.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*hostile_names, "kind"])
        for row in range(90):
            numbers = [row % period + 0.5 for period in (7, 11, 13, 17, 19)]
            target = 50 + sum(numbers) + 5 * (row % 6) + row % 5
            writer.writerow([target, *numbers, hostile_names[row % 6]])
    return path


@pytest.fixture(scope="module")
def browser():
    # Not for the session: Playwright keeps an event loop running, which would break asyncio.run elsewhere.
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)
