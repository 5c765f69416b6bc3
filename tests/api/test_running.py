import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ridgebeam.api.log import Entry, trace
from ridgebeam.api.metrics import Metrics
from ridgebeam.api.server import serve
from ridgebeam.errors import Unavailable
from ridgebeam.settings import Settings
from ridgebeam.store.store import Store
from tests.api.sales import HOUSE, SALES, answer, begun, csv, fit, predictions, problem, sales
from tests.servers import Server

PREDICT = "/predict?model=houses"
FRESH = {"Connection": "close"}  # a new connection for each request, so that both workers get some


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("small"), max_requests=3, max_body_bytes=50_000) as server:
        fit(server, "houses", SALES)
        yield server


def test_the_answers_are_the_same_after_a_kill(small):
    before = predictions(small, SALES, interval=0.9), answer(small.http.get("/models/houses"))
    small.kill()
    small.start()
    assert (predictions(small, SALES, interval=0.9), answer(small.http.get("/models/houses"))) == before


@pytest.mark.skipif(not psutil.LINUX, reason="needs the memory maps of Linux")
def test_serving_loads_no_library_that_only_fits_need(small):
    predictions(small, SALES, interval=0.9)
    loaded = " ".join(region.path for region in psutil.Process(small.process.pid).memory_maps())
    assert set(re.findall("/(pyarrow|scipy|pandas|matplotlib)/", loaded)) == {"pyarrow"}


@pytest.mark.skipif(not psutil.LINUX, reason="needs the memory maps of Linux")
def test_a_fit_worker_does_without_pandas(small):
    fit(small, "other", SALES)
    workers = psutil.Process(small.process.pid).children()
    loaded = " ".join(region.path for worker in workers for region in worker.memory_maps())
    assert set(re.findall("/(scipy|pandas)/", loaded)) == {"scipy"}


def test_a_body_of_unknown_length_is_cut_off_at_the_limit(small):
    assert problem(small.http.post(PREDICT, content=[csv(SALES)] * 20), 413)["code"] == "body_too_large"


def test_overload_is_refused_at_once_and_passes(small):
    with ExitStack() as held:
        for _ in range(3):
            held.enter_context(begun(small, PREDICT, 100))
        response = small.http.post(PREDICT, json=HOUSE)
        assert problem(response, 429)["code"] == "overloaded"
        assert int(response.headers["retry-after"]) > 0
        answer(small.http.get("/ready"))
    wait_for(lambda: small.http.post(PREDICT, json=HOUSE).is_success)


def test_a_port_in_use_is_reported_before_the_store_is_touched(small, tmp_path):
    with pytest.raises(Unavailable, match=r"port \d+: Address already in use\.$"):
        serve(Settings(port=small.settings["port"], store=tmp_path / "store"))
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("headers", "versions"), [({}, 1), ({"Idempotency-Key": "again"}, 2)], ids=["", "key"]
)
def test_a_fit_whose_client_leaves_is_cancelled_unless_it_can_be_asked_for_again(small, headers, versions):
    name = f"left{versions}"
    fit(small, name, SALES)
    headers = headers | {"X-Request-ID": name}
    with Store(Settings(store=small.store)) as store, store.database.lock(name):  # an update waits for it
        with pytest.raises(httpx.ReadTimeout):
            small.http.post(f"/update?model={name}", content=csv(sales(9, 1)), headers=headers, timeout=1)
        if versions == 1:
            wait_for(lambda: '"error":"cancelled"' in small.log())
    wait_for(lambda: f'"request_id":"{name}"' in small.log())
    assert answer(small.http.get(f"/models/{name}/versions"))["total"] == versions


def test_sigterm_finishes_the_requests_in_hand(small):
    table = csv(SALES)
    with begun(small, "/fit?model=last&target=price&basis=linear", len(table)) as finish:
        small.process.terminate()
        wait_for(lambda: "Shutting down" in small.log())
        status, card = finish(table)
    assert (status, json.loads(card)["version"]) == (201, 1)
    assert small.process.wait(60) == 0
    assert '"status":201' in small.log().rpartition("Shutting down")[2]


def test_no_process_outlives_a_killed_supervisor(tmp_path):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    with Server(tmp_path, workers=2) as server:
        fit(server, "houses", SALES)
        others = psutil.Process(server.process.pid).children(recursive=True)
        assert len(others) > 2
        server.process.kill()
        wait_for(lambda: not any(map(alive, others)))


def test_promotion_and_rollback_under_load_give_no_error_and_no_stale_answer(keyed):
    expected = {}
    for version in 1, 2:
        fit(keyed, "live", SALES.assign(price=SALES.price * version))
        expected[version] = answer(keyed.http.post(f"/predict?model=live@{version}", json=HOUSE))[
            "predictions"
        ]
    done = threading.Event()

    def served(client):
        found = answer(client.post("/predict?model=live", json=HOUSE, headers=FRESH))
        assert found["predictions"] == expected[found["version"]]
        return found["version"]

    def load():
        with httpx.Client(base_url=keyed.url, headers=keyed.http.headers, trust_env=False) as client:
            while not done.is_set():
                served(client)

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(load) for _ in range(3)]
        try:
            for version in [1, 2] * 10:
                answer(keyed.http.put("/models/live/aliases/production", json={"version": version}))
                assert {served(keyed.http) for _ in range(5)} == {version}
        finally:
            done.set()
    for finished in loads:
        finished.result()


def scrape(server):
    families = text_string_to_metric_families(server.http.get("/metrics", headers=FRESH).text)
    return {
        (s.name.removeprefix("ridgebeam_"), *s.labels.values()): s.value for f in families for s in f.samples
    }


def test_metrics_count_every_workers_requests(keyed):
    before = scrape(keyed)
    for _ in range(40):
        answer(keyed.http.post(PREDICT, json=[HOUSE, HOUSE | {"area": "Moon"}], headers=FRESH))
    added = {
        ("requests_total", "POST", "/predict", "200"): 40,
        ("request_seconds_count", "/predict"): 40,
        ("rows_total", "/predict"): 80,
        ("warnings_total", "unseen_category"): 40,
    }

    def counted():
        after = scrape(keyed)
        return {series: after[series] - before.get(series, 0) for series in added} == added

    wait_for(counted)  # a request is counted just after its answer leaves
    assert before["jobs", "queued"] == 0


def test_metrics_add_up_over_workers_even_those_that_are_gone(tmp_path):
    for ms in 0.2, 3000:
        Metrics(tmp_path).count(Entry(None, "GET", "/models", status=200, ms=ms))
    (latency,) = [family for family in Metrics(tmp_path).families({}) if family.type == "histogram"]
    samples = {sample.labels.get("le", sample.name): sample.value for sample in latency.samples}
    assert [samples[bound] for bound in ("0.0001", "0.00025", "2.5", "10", "+Inf")] == [0, 1, 1, 2, 2]
    assert samples["ridgebeam_request_seconds_sum"] == pytest.approx(3.0002)


def test_logs_and_metrics_hold_no_key_and_no_cell(keyed):
    keyed.http.post(PREDICT, json=HOUSE | {"area": "s3cret street"})
    keyed.http.post(PREDICT, json=HOUSE | {"sqft": "s3cret"})
    keyed.http.post(
        "/fit?target=price&numeric=area&defaults=area:s3cret", content=csv(SALES.assign(area="s3cret"))
    )
    keyed.http.get("/s3cret?key=s3cret")
    keyed.http.get("/models/s3cret")
    keyed.http.get("/models", headers={"Authorization": "Bearer wrong-s3cret"})
    response = keyed.http.post(PREDICT, json=HOUSE, headers={"X-Request-ID": "my-request"})
    assert response.headers["x-request-id"] == "my-request"
    wait_for(lambda: "my-request" in keyed.log())

    assert "s3cret" not in keyed.log() + keyed.http.get("/metrics").text
    lines = [json.loads(line) for line in keyed.log().splitlines()]
    (mine,) = [line for line in lines if line.get("request_id") == "my-request"]
    assert (
        mine.items()
        >= {"route": "/predict", "status": 200, "model": "houses", "version": 1, "rows": 1}.items()
    )


def test_a_traceback_leaves_out_the_message():
    with pytest.raises(ValueError) as caught:
        float("s3cret")
    assert trace(caught.value)[-1] == "ValueError"
    assert "s3cret" not in str(trace(caught.value))


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
