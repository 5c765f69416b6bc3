import json
import re

import pytest

from tests.cli.arguments import FIT, HOUSES, NEW_SALES


def test_a_log_models_reasons_are_percentages_that_give_the_prediction(run):
    run("fit", HOUSES, *FIT, "--target-transform", "log", "--features", "sqft", "--features", "area")
    shown = run("explain", stdin=b'{"sqft": 2600, "area": "North"}').out
    baseline, price = (float(text.replace(",", "")) for text in re.findall(r"\d+,\d{3}", shown))
    size, area = (1 + float(text) / 100 for text in re.findall(r"(\S+)%", shown))
    assert baseline * size * area == pytest.approx(price, rel=1e-3)


def test_an_update_names_the_rows_that_it_scored(run):
    run("fit", HOUSES, *FIT, "--target-transform", "log")
    scored = re.findall(r"^(train|test|new rows, \w+) +([\d,]+)", run("update", NEW_SALES).out, re.MULTILINE)
    assert scored == [("new rows, before", "200"), ("new rows, after", "200")]


def test_a_warning_names_its_rows(run, where):
    rows = json.dumps([{"sqft": size} for size in (2000, 1e9, 1500, 1e9)]).encode()
    shown = run("explain", "--model", "houses", "--allow-missing", *where, stdin=rows).err
    assert re.search("^Warning in rows 1, 3: .*'sqft'", shown, re.MULTILINE)
