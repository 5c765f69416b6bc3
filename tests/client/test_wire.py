"""Retries and faults, against a scripted network. Each test runs on both clients."""

import asyncio
import io
import subprocess
import sys
import time
from email.utils import formatdate

import httpx
import pytest

from ridgebeam.client import AsyncClient, Client, wire
from ridgebeam.errors import Busy, Conflict, InvalidInput, NotFound, RidgebeamError, Unavailable

PREDICTED = {"model": "m", "version": 1, "predictions": [1.5]}
JOB = {
    "job": "j",
    "kind": "fit",
    "model": "m",
    "status": "running",
    "progress": 0.5,
    "stage": "solving",
    "attempts": 1,
    "created_at": "",
    "finished_at": None,
    "result": None,
    "error": None,
}


def answer(body, status=200, **headers):
    return httpx.Response(status, json=body, headers={k.replace("_", "-"): v for k, v in headers.items()})


def busy(**headers):
    return answer(Busy("queue_full", "Later.").problem(), 429, **headers)


class Network(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Gives the scripted outcomes in turn, and notes each request's chunks and each pause."""

    def __init__(self, kind):
        self.kind, self.outcomes, self.requests, self.bodies, self.pauses = kind, [], [], [], []

    def handle_request(self, request):
        return self.respond(request, list(request.stream))

    async def handle_async_request(self, request):
        return self.respond(request, [chunk async for chunk in request.stream])

    def respond(self, request, chunks):
        self.requests.append(request)
        self.bodies.append(chunks)
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        if outcome.is_closed:  # a scripted answer may be given more than once
            return httpx.Response(outcome.status_code, headers=outcome.headers, content=outcome.content)
        return outcome

    def call(self, outcomes, method, *args, **options):
        self.outcomes = list(outcomes)
        client = self.kind("http://user:hunter2@ridgebeam.test/under", transport=self)
        result = getattr(client, method)(*args, **options)
        return asyncio.run(result) if self.kind is AsyncClient else result


@pytest.fixture(params=[Client, AsyncClient])
def network(request, monkeypatch):
    network = Network(request.param)

    async def note(_, seconds):
        network.pauses.append(seconds)

    monkeypatch.setattr(wire.BlockingWire, "sleep", note)
    monkeypatch.setattr(wire.AsyncWire, "sleep", note)
    return network


def test_both_clients_have_the_same_methods():
    blocking, awaited = ({name for name in dir(kind) if name[0] != "_"} for kind in (Client, AsyncClient))
    assert blocking == awaited


def test_a_file_is_streamed_whole_on_every_attempt_under_one_key(network, tmp_path):
    content = b"x,y\n" + b"1,2\n" * 600_000
    (file := tmp_path / "rows.csv").write_bytes(content)
    outcomes = [httpx.ReadError("reset"), httpx.Response(502), answer({"job": "j"}, 202)]
    assert network.call(outcomes, "submit", "fit", file, target="y") == "j"
    assert [b"".join(chunks) for chunks in network.bodies] == [content] * 3
    assert all(len(chunks) > 2 for chunks in network.bodies)
    network.call([answer({"job": "k"}, 202)], "submit", "fit", file, target="y")
    first, second, third, other = (request.headers["Idempotency-Key"] for request in network.requests)
    assert first == second == third != other


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(network, as_date):
    asked = formatdate(time.time() + 40, usegmt=True) if as_date else "40"
    assert network.call([busy(Retry_After=asked), answer(PREDICTED)], "predict", {"x": 1}).predictions == [
        1.5
    ]
    assert network.pauses == [pytest.approx(40, abs=10 if as_date else 0)]


def test_a_very_long_retry_after_is_the_callers_to_wait_out(network):
    with pytest.raises(Busy):
        network.call([busy(Retry_After="3600")], "predict", {"x": 1})
    assert network.pauses == []


def test_retries_back_off_and_end(network):
    with pytest.raises(Busy, match="Later"):
        network.call([busy(Retry_After="soon") for _ in range(9)], "predict", {"x": 1})
    assert len(network.requests) == 4
    assert 0 < network.pauses[0] < network.pauses[1] < network.pauses[2]


@pytest.mark.parametrize("fault", [httpx.ReadError("reset"), httpx.Response(503)])
def test_a_delete_that_may_have_happened_is_not_repeated(network, fault):
    with pytest.raises(Unavailable):
        network.call([fault], "delete", "m@staging")
    assert len(network.requests) == 1


def test_a_delete_that_never_happened_is_repeated(network):
    outcomes = [httpx.ConnectError("refused"), busy(), answer({"model": "m", "versions": [2]})]
    assert network.call(outcomes, "delete", "m@2").versions == [2]


def test_a_stream_that_breaks_off_is_an_error_and_is_not_written_twice(network):
    class BrokenOff(httpx.SyncByteStream, httpx.AsyncByteStream):
        def __iter__(self):
            yield b"prediction\n1\n"
            raise httpx.ReadError("reset")

        async def __aiter__(self):
            for chunk in self:
                yield chunk

    file = io.BytesIO()
    with pytest.raises(Unavailable):
        network.call(
            [httpx.Response(502, text="down"), httpx.Response(200, stream=BrokenOff())],
            "predict_to",
            file,
            {"x": 1},
        )
    assert file.getvalue() == b"prediction\n1\n"


@pytest.mark.parametrize(
    ("outcome", "kind", "code", "attempts"),
    [
        (httpx.ConnectError("refused"), Unavailable, "unreachable", 4),
        (httpx.ReadTimeout(""), Unavailable, "timeout", 1),
        (httpx.LocalProtocolError("Illegal header value b'hunter2'"), Unavailable, "unreachable", 1),
        (httpx.Response(502, html="<h1>Bad Gateway</h1>"), Unavailable, "unexpected_answer", 4),
        (httpx.Response(404, json={"detail": "Not Found"}), NotFound, "unexpected_answer", 1),
        (httpx.Response(500, json=["odd"]), RidgebeamError, "unexpected_answer", 1),
        (httpx.Response(302, headers={"Location": "/login"}), RidgebeamError, "unexpected_answer", 1),
        (httpx.Response(200, html="Please sign in"), RidgebeamError, "unexpected_answer", 1),
    ],
)
def test_foreign_faults_become_our_errors(network, outcome, kind, code, attempts):
    with pytest.raises(RidgebeamError, match=r"http://ridgebeam\.test") as raised:
        network.call([outcome] * 9, "predict", {"x": 1})
    assert (type(raised.value), raised.value.code, len(network.requests)) == (kind, code, attempts)
    assert "hunter2" not in str(raised.value)


def test_waiting_outlasts_a_restart_and_raises_the_jobs_own_error(network):
    failed = JOB | {"status": "failed", "error": InvalidInput("not_a_number", "No.", 3, "sqft", 5).problem()}
    seen = []
    with pytest.raises(InvalidInput) as raised:
        outcomes = [answer(JOB), *[httpx.ConnectError("refused")] * 8, answer(failed)]
        network.call(outcomes, "wait", "j", lambda *report: seen.append(report))
    assert raised.value.args == ("not_a_number", "No.", 3, "sqft", 5)
    assert seen[0] == (0.5, "solving")


def test_a_job_that_is_lost_sight_of_is_named(network):
    with pytest.raises(Unavailable, match="Job j may still finish"):
        network.call([httpx.ConnectError("refused")] * 99, "wait", "j")
    with pytest.raises(Conflict, match="cancelled"):
        network.call([answer(JOB | {"status": "cancelled"})], "wait", "j")


def test_a_name_stays_inside_its_part_of_the_path(network):
    network.call([answer({"model": "m", "versions": [1]})], "delete", "m?all=true#")
    assert network.requests[0].url.raw_path == b"/under/models/m%3Fall%3Dtrue%23"
    for name in "", "..", "m/aliases/production":
        with pytest.raises(InvalidInput):
            network.call([], "delete", name)


def test_bad_options_are_refused_before_anything_is_sent(network):
    with pytest.raises(InvalidInput, match="Did you mean 'target'"):
        network.call([], "fit", b"x,y", targt="y")
    with pytest.raises(InvalidInput, match="submit"):
        network.call([], "fit", b"x,y", wait=False)


@pytest.mark.parametrize("url", ["localhost:8000", "", "http://", "http://host:port", "http://host/?model=m"])
def test_a_bad_url_is_refused_at_once(url):
    with pytest.raises(InvalidInput, match="must look like"):
        Client(url)


def test_scoring_a_record_loads_neither_the_server_nor_a_numeric_library():
    script = f"""
import sys, httpx
from ridgebeam import AsyncClient, Client
Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json={PREDICTED}))).predict({{"x": 1}})
print(*sys.modules)"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "ridgebeam.client" in loaded
    assert not loaded & {"numpy", "scipy", "pyarrow", "pandas", "fastapi", "sqlalchemy", "ridgebeam.api"}
