import json
import signal

from ridgebeam.client import Client
from tests.cli.arguments import FIT, HOUSES


def test_a_fit_can_be_left_with_the_server(run, server):
    queued = run("fit", HOUSES, "--model", "later", *FIT, "--no-wait", "--json", "--url", server.url)
    assert json.loads(queued.out)["job"] in run("jobs", "--store", server.store).out


def test_an_interrupt_cancels_the_servers_job(run, monkeypatch):
    cancelled = []
    monkeypatch.setattr(Client, "submit", lambda *_, **__: "slow")
    monkeypatch.setattr(Client, "wait", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    monkeypatch.setattr(Client, "cancel", lambda _, job: cancelled.append(job))
    run("fit", HOUSES, *FIT, "--url", "http://127.0.0.1", code=130)
    assert cancelled == ["slow"]
