import gzip
import io
import json
import re
import shutil
import subprocess
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

from tests.api.sales import HOUSE, SALES, answer, csv, fit, predictions, problem, sales

ARROW = "application/vnd.apache.arrow.stream"
AS_CSV = {"Accept": "text/csv"}
NEW = sales(20, seed=1)


def curl(*arguments):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    command = ["curl", "--silent", "--fail-with-body", "--noproxy", "*", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_curl_with_no_header_fits_predicts_and_evaluates_like_scikit_learn(server, tmp_path):
    (old := tmp_path / "old.csv").write_bytes(csv(SALES))
    (new := tmp_path / "new.csv").write_bytes(csv(NEW))
    card = curl(
        "--data-binary", f"@{old}", f"{server.url}/fit?model=ols&target=price&basis=linear&penalty=none"
    )
    assert (card["model"], card["version"], card["rows"]) == ("ols", 1, 200)

    design = pd.get_dummies(pd.concat([SALES, NEW]).drop(columns="price"), drop_first=True)
    expected = LinearRegression().fit(design[:200], SALES.price).predict(design[200:])
    one = curl("-d", NEW.iloc[0].to_json(), f"{server.url}/predict?model=ols&interval=0.9")
    assert one["predictions"] == pytest.approx(expected[:1])
    assert one["lower"] < one["predictions"] < one["upper"]
    form = curl("-F", f"file=@{new}", "-F", "model=ols", f"{server.url}/predict")
    assert form["predictions"] == pytest.approx(expected)
    scores = curl("--data-binary", f"@{new}", f"{server.url}/evaluate?model=ols")
    assert scores["metrics"]["mse"] == pytest.approx(np.mean((expected - NEW.price) ** 2))


RECORDS = NEW.to_dict("records")


@pytest.mark.parametrize(
    "sent",
    [
        {"json": RECORDS},
        {"json": {"rows": RECORDS, "model": "houses"}},
        {"json": {"columns": NEW.to_dict("list")}},
        {"content": NEW.to_json(orient="records", lines=True)},
        {"content": NEW.to_parquet()},
        {"content": gzip.compress(csv(NEW))},
        {"content": gzip.compress(json.dumps(RECORDS).encode()), "headers": {"Content-Encoding": "gzip"}},
        {"content": csv(NEW).splitlines(keepends=True)},
        {"files": {"file": ("new.csv.gz", gzip.compress(csv(NEW)))}, "data": {"model": "houses"}},
        {"files": {"file": (None, csv(NEW))}},
    ],
    ids="records rows columns lines parquet gzip encoded chunked form form-field".split(),  # noqa: SIM905
)
def test_every_way_to_send_a_table_gives_the_same_predictions(server, sent):
    found = answer(server.http.post("/predict?model=houses", **sent))
    assert found["predictions"] == pytest.approx(predictions(server, NEW), rel=1e-12)


def test_an_option_in_two_places_must_agree(server):
    body = {"rows": [HOUSE], "interval": 0.8}
    assert "lower" in answer(server.http.post("/predict?model=houses&interval=0.80", json=body))
    for response in (
        server.http.post("/predict?model=houses&interval=0.9", json=body),
        server.http.post("/predict?model=houses", files={"file": csv(NEW)}, data={"model": "other"}),
        server.http.post("/fit?model=a&target=price", json={"rows": RECORDS, "model": "b"}),
    ):
        assert problem(response, 422)["code"] == "conflicting_options"


@pytest.mark.parametrize("rows", [3, 30_000], ids=["held", "streamed"])
def test_json_csv_and_arrow_answers_agree_row_by_row(server, rows):
    table = sales(rows, seed=2).assign(key=[f"k{i}" for i in range(rows)]).astype({"sqft": object})
    table.loc[[0, rows - 1], "area"] = "Nowhere"
    table.loc[rows - 2, "sqft"] = "big"
    url = "/predict?model=houses&interval=0.9&id=key&on_error=skip"
    found = answer(server.http.post(url, content=csv(table)))
    assert found["ids"] == table.key.tolist()
    assert [error["row"] for error in found["errors"]] == [rows - 2]
    (unseen,) = [warning for warning in found["warnings"] if warning["code"] == "unseen_category"]
    assert (unseen["rows"], unseen["count"]) == ([0, rows - 1], 2)
    last = answer(server.http.post(url, content=csv(table.tail(3))))
    for name in "predictions", "lower", "upper":
        assert len(found[name]) == rows
        assert found[name][-3:] == pytest.approx(last[name])

    for accept, read in [
        ("application/json;q=0.5, text/csv", pd.read_csv),
        (ARROW, lambda file: pa.ipc.open_stream(file).read_pandas()),
    ]:
        response = server.http.post(url, content=csv(table), headers={"Accept": accept})
        frame = read(io.BytesIO(response.content))
        assert frame.key.tolist() == found["ids"]
        np.testing.assert_allclose(frame.prediction, np.array(found["predictions"], float))
        assert response.headers["ridgebeam-version"] == "1"
        assert "unseen_category" in response.headers["ridgebeam-warnings"]


@pytest.mark.parametrize("rows", [3, 30_000], ids=["held", "streamed"])
def test_explanations_as_a_table_add_up_to_the_predictions(server, rows):
    table = sales(rows, seed=2).assign(key=range(rows)).astype({"sqft": object})
    table.loc[rows - 2, "sqft"] = "big"
    url = "/explain?model=houses&id=key&on_error=skip"
    frame = pd.read_csv(io.BytesIO(server.http.post(url, content=csv(table), headers=AS_CSV).content))
    parts = frame[["sqft_contribution", "beds_contribution", "area_contribution"]]
    expected = np.array(predictions(server, table, on_error="skip"), float)
    np.testing.assert_allclose(frame.prediction, expected)
    np.testing.assert_allclose(frame.baseline + parts.sum(axis=1, skipna=False), expected)
    assert frame.key.tolist() == table.key.tolist() and set(frame.scale) == {"linear"}
    assert frame.error.dropna().index.tolist() == [rows - 2]

    *_, skipped, last = answer(server.http.post(url, content=csv(table.tail(3))))["rows"]
    assert skipped == {"prediction": None, "contributions": None}
    assert parts.iloc[-1].tolist() == pytest.approx(list(last["contributions"].values()))


def test_an_explanation_too_large_for_json_names_the_other_forms(server):
    assert (
        "CSV" in problem(server.http.post("/explain?model=houses", content=csv(sales(30_000))), 413)["detail"]
    )


@pytest.mark.parametrize(
    ("accept", "form"),
    [
        ("*/*", "application/json"),
        ("image/png", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("text/csv;q=0.5, */*", "application/json"),
        ("text/*", "text/csv"),
        ("Text/CSV, */*", "text/csv"),
        ("application/json;q=0, */*", "text/csv"),
    ],
)
def test_the_most_specific_range_of_accept_decides(server, accept, form):
    response = server.http.post("/predict?model=houses", json=HOUSE, headers={"Accept": accept})
    assert response.headers["content-type"].partition(";")[0] == form


@pytest.mark.parametrize("form", ["records", "columns", "csv"])
@pytest.mark.parametrize(("level", "hints"), [("Nroth", ["'North'"]), ("Quay", [])])
def test_an_unseen_level_is_named_with_the_nearest_known_one(server, form, level, hints):
    table = pd.DataFrame([HOUSE, HOUSE | {"area": level}]).rename(columns=str.upper)
    body = {"records": table.to_json(orient="records"), "csv": csv(table)}
    body["columns"] = json.dumps({"columns": table.to_dict("list")})
    (warning,) = answer(server.http.post("/predict?model=houses", content=body[form]))["warnings"]
    assert (warning["code"], warning["rows"]) == ("unseen_category", [1])
    assert re.findall(r"'\w+'", warning["message"]) == ["'area'", repr(level), *hints]


def test_a_bad_last_row_of_a_streamed_table_is_an_error_not_a_cut_answer(server):
    body = csv(sales(30_000)) + b"big,3,North,1\n"
    found = problem(server.http.post("/predict?model=houses", content=body, headers=AS_CSV), 422)
    assert (found["row"], found["column"]) == (30_000, "sqft")


def test_a_spooled_upload_becomes_a_job_and_leaves_nothing_behind(server):
    options = {"model": "spooled", "target": "price", "basis": "linear", "wait": "false"}
    response = server.http.post("/fit", files={"file": csv(sales(80_000))}, data=options)
    assert response.headers["location"] == f"/jobs/{answer(response, 202)['job']}"
    while (job := answer(server.http.get(response.headers["location"])))["status"] in ("queued", "running"):
        time.sleep(0.05)
    assert job["result"]["rows"] == 80_000, job
    assert not list(server.store.glob("spool/*"))


def test_a_retried_write_gives_the_same_version(server):
    exported = server.http.get("/models/houses/export").content
    for path, body in [
        ("/fit?model=retried&target=price&basis=linear", csv(SALES)),
        ("/update?model=retried", csv(NEW)),
        ("/models/retried/import", exported),
    ]:
        first, second = (
            server.http.post(path, content=body, headers={"Idempotency-Key": path}) for _ in "12"
        )
        assert answer(first, 201)["version"] == answer(second, 201)["version"]
    assert answer(server.http.get("/models/retried/versions"))["total"] == 3
    answer(server.http.post("/models/retried/import", files={"file": exported}), 201)
    assert predictions(server, NEW, "retried@3") == predictions(server, NEW, "retried@4")
    assert predictions(server, NEW, "retried@3") == predictions(server, NEW)


def test_deleting_needs_all_for_a_bare_name(server):
    fit(server, "doomed", SALES)
    assert server.http.delete("/models/doomed").is_client_error
    assert answer(server.http.delete("/models/doomed?all=true"))["versions"] == [1]
    problem(server.http.post("/predict?model=doomed", json=HOUSE), 404)


def test_columns_shows_the_types_without_a_fit(server):
    found = answer(server.http.post("/columns", content=csv(SALES.assign(id=range(200)))))
    assert found["rows"] == 200
    assert [(column["type"], column["used"]) for column in found["columns"]][1:3] == [
        ("number", True),
        ("category", True),
    ]
    assert found["columns"][-1]["reason"]
    found = answer(server.http.post("/columns?categorical=beds", content=csv(SALES)))
    assert found["columns"][1]["levels"] == list("12345")
