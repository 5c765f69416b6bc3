import json
from pathlib import Path

import pytest

from tests.cli.arguments import NEW_SALES


@pytest.mark.parametrize("route", ["predict", "evaluate", "explain", "comparables"])
def test_json_is_the_http_answer(run, server, where, route):
    expected = server.http.post(f"/{route}?model=houses", content=NEW_SALES.read_bytes()).json()
    assert json.loads(run(route, NEW_SALES, "--model", "houses", "--json", *where).out) == expected


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ("models", "/models"),
        ("versions houses", "/models/houses/versions"),
        ("show houses", "/models/houses"),
    ],
)
def test_json_is_the_http_answer_about_the_store(run, server, where, arguments, path):
    assert json.loads(run(*arguments.split(), "--json", *where).out) == server.http.get(path).json()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", "houses"], "houses@1 predicts price, fitted on 2,000 rows."),
        (["models"], "houses@1"),
        (["predict", NEW_SALES, "--model", "houses", "--interval", 0.9, "--id", "id"], "upper"),
        (["evaluate", NEW_SALES, "--model", "houses", "--by", "area", "--against", "houses@1"], "North"),
        (["explain", NEW_SALES, "--model", "houses"], "195 more rows"),
        (["comparables", NEW_SALES, "--model", "houses", "--k", 2], "(distance)"),
        (["report", "--model", "houses"], "<html"),
    ],
)
def test_both_modes_print_the_same(run, server, arguments, words):
    local, remote = run(*arguments, "--store", server.store), run(*arguments, "--url", server.url)
    assert local == remote
    assert words in local.out


@pytest.mark.parametrize("arguments", ["models", "show houses", "predict -", "update -"])
def test_a_mistyped_store_is_not_created(run, arguments):
    assert "no store in typo" in run(*arguments.split(), "--store", "typo", code=1).err
    assert not Path("typo").exists()
