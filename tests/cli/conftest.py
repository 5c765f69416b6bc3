import gc
import io
import os
import sys
from types import SimpleNamespace

import pytest

from ridgebeam.cli import main
from tests.cli.arguments import HOUSES
from tests.servers import Server, environment


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), api_key="secret") as server:
        route = "/fit?model=houses&target=price&basis=linear&keep_rows=true"
        server.http.post(route, content=HOUSES.read_bytes()).raise_for_status()
        yield server


@pytest.fixture(params=["store", "url"])
def where(request, server):
    return ["--store", str(server.store)] if request.param == "store" else ["--url", server.url]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(os, "environ", environment(api_key="secret"))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(gc, "set_threshold", lambda _: None)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b"", code=0):
        monkeypatch.setattr(sys, "argv", ["ridgebeam", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        assert stopped.value.code == code, err
        return SimpleNamespace(out=out, err=err)

    return run
