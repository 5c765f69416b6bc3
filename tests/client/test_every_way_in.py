"""One engine behind every interface. Needs only pytest and curl, so it also runs on an installed wheel."""

import asyncio
import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ridgebeam
from tests.servers import Server, environment

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
NEW_SALES = EXAMPLES / "new_sales.csv"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


def test_every_way_in_fits_the_same_model_and_predicts_the_same(server, tmp_path):
    houses = tmp_path / "houses.csv"
    houses.write_text("\n".join((EXAMPLES / "houses.csv").read_text().splitlines()[:201]))

    def by_curl():
        curl = [shutil.which("curl") or pytest.skip("needs curl"), "--fail-with-body", "-sS", "--data-binary"]
        run(*curl, f"@{houses}", f"{server.url}/fit?model=curl&target=price")
        return json.loads(run(*curl, f"@{NEW_SALES}", f"{server.url}/predict?model=curl"))["predictions"]

    def by_client():
        with ridgebeam.Client(server.url) as client:
            client.fit(houses, model="client", target="price")
            return client.predict(NEW_SALES, model="client").predictions

    async def by_async_client():
        async with ridgebeam.AsyncClient(server.url) as client:
            await client.fit(houses, model="async", target="price")
            return (await client.predict(NEW_SALES, model="async")).predictions

    def by_command(*where):
        script = Path(sys.executable).with_name("ridgebeam")
        run(script, "fit", houses, "--model", "command", "--target", "price", *where)
        table = run(script, "predict", NEW_SALES, "--model", "command", *where)
        return [float(row["prediction"]) for row in csv.DictReader(table.splitlines())]

    expected = by_curl()
    assert len(set(expected)) == 200
    for way, found in {
        "Client": by_client(),
        "AsyncClient": asyncio.run(by_async_client()),
        "library": ridgebeam.fit(houses, target="price").predict(NEW_SALES).tolist(),
        "--url": by_command("--url", server.url),
        "--store": by_command("--store", tmp_path / "store"),
    }.items():
        assert found == pytest.approx(expected, rel=1e-9), way


def test_the_example_backend_promotes_quotes_and_rolls_back(server):
    lines = run(sys.executable, EXAMPLES / "backend.py", server.url).splitlines()
    first, promoted, rolled_back = (line for line in lines if "quotes" in line)
    assert first.startswith("Version 1 ")
    assert promoted.startswith("Version 2 ")
    assert rolled_back == first
    assert "Please check the field sqft" in lines
    assert "Is it better than the live one? No" in lines
