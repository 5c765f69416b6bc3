import json
import re
from pathlib import Path

import pytest

from tests.cli.arguments import NEW_SALES


@pytest.mark.parametrize("route", ["predict", "explain"])
def test_csv_out_is_the_http_answer(run, server, where, route):
    run(route, NEW_SALES, "--model", "houses", "-o", "out.csv", *where)
    accept = {"Accept": "text/csv"}
    expected = server.http.post(f"/{route}?model=houses", content=NEW_SALES.read_bytes(), headers=accept)
    assert Path("out.csv").read_bytes() == expected.raise_for_status().content


def test_a_failure_is_one_line_and_leaves_the_output_file_alone(run, where):
    Path("kept.csv").write_text("kept")
    rows = NEW_SALES.read_bytes() + b"1,2025-01-01,1,big,3,2,1990,North,41.5,-96.2\n"
    failed = run("predict", "--model", "houses", "-o", "kept.csv", *where, stdin=rows, code=1)
    assert re.fullmatch(r"Error: .*'sqft'.*'big'.*\n", failed.err)
    assert Path("kept.csv").read_text() == "kept"
    problem = json.loads(run("predict", "-", "--model", "houses", "--json", *where, stdin=rows, code=1).out)
    assert (problem["status"], problem["row"], problem["column"]) == (422, 200, "sqft")


def test_csv_out_keeps_its_warnings(run, where):
    done = run(
        "predict", "--model", "houses", "--allow-missing", "-o", "out.csv", *where, stdin=b'{"sqft": 1e9}'
    )
    assert "extrapolation" in done.err
    assert len(Path("out.csv").read_text().splitlines()) == 2


def test_csv_is_not_written_under_another_formats_name(run, where):
    assert "out.csv" in run("predict", NEW_SALES, "--model", "houses", "-o", "out.xlsx", *where, code=2).err
    assert not Path("out.xlsx").exists()


def test_a_job_asked_for_inside_the_file_is_refused_without_a_server(run):
    assert "needs a server" in run("fit", stdin=b'{"X": [1, 2], "y": [1, 2], "wait": false}', code=1).err
