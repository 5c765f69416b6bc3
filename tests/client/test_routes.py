"""The client against a real server. The library is the reference for how a table is read."""

import datetime
import io
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ridgebeam
from ridgebeam.client import Client
from ridgebeam.errors import Conflict, InvalidInput, NotFound, RidgebeamError, Unauthorized
from tests.servers import Server


def sales(rows, seed=0):
    random = np.random.default_rng(seed)
    sqft, day = random.integers(800, 3000, rows).astype(float), random.integers(0, 900, rows)
    zone = random.choice(["north", "7", "=1+1"], rows)
    price = 0.2 * sqft + 0.1 * day + 50 * (zone == "7") + random.normal(0, 5, rows)
    sold = pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"sqft": sqft, "zone": zone, "sold": sold, "price": price})


FIT = {"target": "price", "basis": "linear"}
HOUSE = {"sqft": 2000, "zone": "7", "sold": "2022-03-04"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), api_key="secret") as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, "secret") as client:
        client.fit(sales(200), model="sales", keep_rows=True, **FIT)
        yield client


@pytest.fixture(scope="module")
def library():
    return ridgebeam.fit(sales(200), **FIT)


def with_gaps():
    frame = sales(6, 1)
    frame.loc[1, "sqft"], frame.loc[2, "zone"], frame.loc[3, "sold"] = np.nan, None, pd.NaT
    return frame


TABLES = {
    "pandas with gaps": with_gaps(),
    "nullable types": with_gaps().convert_dtypes(),
    "categories": with_gaps().astype({"zone": "category"}),
    "time zone": with_gaps().assign(sold=lambda frame: frame.sold.dt.tz_localize("Asia/Tokyo")),
    "shuffled index": with_gaps().iloc[::-2],
    "named index": with_gaps().set_index("sold"),
    "two-level index": with_gaps().set_index(["zone", "sold"]),
    "mixed types": sales(4).assign(sqft=[1500, "1600", 1700.5, None], zone=[7, "north", np.nan, "7"]),
    "extra column of objects": sales(2).assign(notes=[{"a": 1}, [2]]),
    "infinity": sales(2).assign(sqft=[1.0, np.inf]),
    "no rows": sales(0),
    "a pandas row": with_gaps().iloc[1],
    "polars": pl.from_pandas(with_gaps()),
    "arrow": pa.Table.from_pandas(with_gaps()),
    "records with NaN and NaT": with_gaps().to_dict("records"),
    "records with pd.NA": [HOUSE, HOUSE | {"sqft": pd.NA}],
    "many records": sales(1500).astype({"sold": str}).to_dict("records"),
    "records with unlike keys": [{"sqft": np.int64(1), "zone": "7"}, HOUSE],
    "one record": HOUSE,
    "NumPy scalars": {"sqft": np.float32(2000), "zone": np.str_("7"), "sold": np.datetime64("2022-03-04")},
    "date and Decimal": HOUSE | {"sqft": Decimal("2000.5"), "sold": datetime.date(2022, 3, 4)},
    "an infinite record": HOUSE | {"sqft": float("inf")},
    "text for a number": [HOUSE, HOUSE | {"sqft": "big"}],
    "lists": {name: [value, None] for name, value in HOUSE.items()},
    "arrays": {name: column.to_numpy() for name, column in with_gaps().items()},
    "a column named rows": HOUSE | {"rows": 3},
    "not a table": 42,
}

REFUSED = {"infinity", "no rows", "an infinite record", "text for a number", "not a table"}


def outcome(predict):
    try:
        return list(predict())
    except RidgebeamError as error:
        return type(error), error.code, error.row, error.column


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_as_the_library_reads_it(client, library, name):
    expected = outcome(lambda: library.predict(TABLES[name]))
    assert isinstance(expected, list) == (name not in REFUSED), expected
    found = outcome(lambda: client.predict(TABLES[name], model="sales").predictions)
    assert found == (pytest.approx(expected, rel=1e-9) if isinstance(expected, list) else expected)


def test_arrays_and_awkward_options_arrive_whole(client):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 2))
    options = {"lambda_": np.array([0.0, 1e-12]), "terms": ["x1+x2", "x2"], "defaults": {"x2": 0.5}}
    card = client.fit(X, 1 + X @ [2, 5], model="arrays", standardize=False, **options)
    assert [term.value for term in card.coefficients] == pytest.approx([2, 3])
    assert card.options["lambda"] == [0, 1e-12]
    assert client.predict(X, model="arrays").predictions == pytest.approx(1 + X @ [2, 5])
    tensor = {"name": "X", "datatype": "FP64", "shape": [1, 2], "data": [1, 2]}
    assert client.infer("arrays", {"inputs": [tensor]})["outputs"][0]["data"] == pytest.approx([13])
    assert client.predict({"x1": 1}, model="arrays").predictions == pytest.approx([5.5])


@pytest.mark.parametrize("route", ["predict", "evaluate", "explain", "comparables"])
def test_a_typed_answer_holds_what_http_gives(client, server, route):
    body = sales(30, 2).to_csv(index=False).encode()
    expected = server.http.post(f"/{route}?model=sales", content=body).json()
    assert getattr(client, route)(body, model="sales").model_dump(exclude_unset=True) == expected


def test_predictions_stream_to_a_file(client):
    expected = client.predict(with_gaps(), model="sales").predictions
    for form, read in ("csv", pd.read_csv), ("arrow", lambda file: pa.ipc.open_stream(file).read_pandas()):
        file = io.BytesIO()
        assert "missing_value" in client.predict_to(file, with_gaps(), format=form, model="sales")
        assert read(io.BytesIO(file.getvalue()))["prediction"].tolist() == pytest.approx(expected)
        client.explain_to(file := io.BytesIO(), with_gaps(), format=form, model="sales")
        assert read(io.BytesIO(file.getvalue()))["sqft_contribution"].tolist() == pytest.approx(
            [row.contributions["sqft"] for row in client.explain(with_gaps(), model="sales").rows]
        )


def test_errors_carry_their_place(client, server, tmp_path):
    (file := tmp_path / "rows.csv").write_text("sqft,zone,sold\n1,7,2022-01-01\nbig,7,2022-01-01\n")
    with pytest.raises(InvalidInput) as raised:
        client.predict(file, model="sales")
    error = raised.value
    assert (error.code, error.row, error.column, error.line) == ("not_a_number", 1, "sqft", 3)
    with pytest.raises(InvalidInput, match="price"):
        client.fit(sales(20), target="prise")
    with pytest.raises(NotFound):
        client.card("nobody")
    with Client(server.url, "wrong") as stranger, pytest.raises(Unauthorized):
        stranger.fit(b"x,y\n" + b"1,2\n" * 2_000_000, target="y")  # refused while it is still sending


def test_a_models_life(client):
    shares = []
    client.fit(sales(60), model="life", progress=lambda share, _: shares.append(share), **FIT)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    client.promote("life", 1)
    assert client.update(sales(20, 3), model="life").update.added == 20
    assert client.import_model("life", client.export("life@2")).version == 3
    assert client.card("life").version == 1
    client.promote("life", 3)
    assert client.rollback("life").version == 1  # not 2, which never went live
    with pytest.raises(Conflict):
        client.rollback("life")
    assert [entry.version for entry in client.versions("life", limit=2).versions] == [3, 2]
    assert "<html" in client.report("life")
    client.delete_alias("life", "production")
    assert client.delete("life@2").versions == [2]
    assert client.delete("life", all=True).versions == [1, 3]
    assert "life" not in [entry.model for entry in client.models().models]


def test_one_key_is_one_job(client):
    first, again = (client.submit("fit", sales(60), model="once", idempotency_key="k", **FIT) for _ in "12")
    assert first == again
    assert client.wait(first).version == 1
    assert client.job(first).status == "succeeded"
    assert first in [job.job for job in client.jobs().jobs]
    with pytest.raises(Conflict):
        client.cancel(first)


def test_threads_share_a_client(client, library):
    houses = [HOUSE | {"sqft": 1000 + size} for size in range(40)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda house: client.predict(house, model="sales").predictions[0], houses))
    assert found == pytest.approx(library.predict(houses))


def test_the_service_routes(client):
    assert client.health()
    assert client.ready()
    assert "# TYPE" in client.metrics()
    assert [column.type for column in client.columns(sales(50)).columns][:3] == ["number", "category", "date"]
