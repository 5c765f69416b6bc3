"""The command line, on a local store and on a server."""

import csv
import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from ridgebeam.cli import main
from ridgebeam.cli.flags import in_flags
from ridgebeam.client import Client
from ridgebeam.schemas import options
from tests.servers import Server, environment, free_port

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
HOUSES, NEW_SALES = EXAMPLES / "houses.csv", EXAMPLES / "new_sales.csv"
FIT = ["--target", "price", "--basis", "linear"]
COMMAND = [sys.executable, "-m", "ridgebeam"]


@pytest.fixture(scope="module")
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


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    variables = environment(api_key="secret") | {"TERM": "xterm", "COLUMNS": "200"}
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=variables
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", 0) as screen, suppress(OSError):  # how Linux says that it is closed
        while chunk := screen.read(4096):
            shown += chunk
    return process.wait(), shown.decode()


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


def test_flags_reach_the_fit(run, where):
    flags = "--target price --features sqft --features beds --degree 1 --degree 2 --lambda 3 --no-standardize"
    more = "--cv loo --test-size 0 --defaults beds:3 --model flags --json"
    card = json.loads(run("fit", *flags.split(), *more.split(), *where, stdin=NEW_SALES.read_bytes()).out)
    expected = {"features": ["sqft", "beds"], "degree": [1, 2], "lambda": [3], "standardize": False}
    assert (expected | {"cv": "loo", "test_size": 0, "defaults": {"beds": "3"}}).items() <= card[
        "options"
    ].items()


@pytest.mark.parametrize("name", ["fit", "update", "predict", "evaluate", "explain", "comparables"])
def test_every_option_is_a_flag(run, name):
    fields = getattr(options, f"{name.capitalize()}Options").model_fields
    flags = set(re.findall(r"^  --([\w-]+)", run(name, "--help").out, re.MULTILINE))
    assert flags >= {(field.alias or key).replace("_", "-") for key, field in fields.items()}


def test_the_manual_has_every_command(run):
    manual = (EXAMPLES.parent / "docs" / "command-line.md").read_text()
    for group in [], ["store"]:
        names = re.findall(r"^  (\w+)", run(*group, "--help").out.split("Commands:")[1], re.MULTILINE)
        assert names
        assert [name for name in names if not re.search(rf"`{' '.join([*group, name])}[ `]", manual)] == []


def test_a_log_models_reasons_are_percentages_that_give_the_prediction(run):
    run("fit", HOUSES, *FIT, "--target-transform", "log", "--features", "sqft", "--features", "area")
    shown = run("explain", stdin=b'{"sqft": 2600, "area": "North"}').out
    baseline, price = (float(text.replace(",", "")) for text in re.findall(r"\d+,\d{3}", shown))
    size, area = (1 + float(text) / 100 for text in re.findall(r"(\S+)%", shown))
    assert baseline * size * area == pytest.approx(price, rel=1e-3)


def test_a_models_life(run, where):
    name = f"life{where[0]}"
    assert f"{name}@1 predicts price" in run("fit", HOUSES, "--model", name, *FIT, *where).out
    run("promote", f"{name}@1", *where)
    updated = run("update", NEW_SALES, "--model", name, *where).out
    assert "Added 200 rows" in updated
    assert re.search("new rows, before +200", updated)
    run("export", f"{name}@2", "-o", "exported", *where)
    run("import", name, "exported", *where)
    assert "is now version 3" in run("promote", f"{name}@3", *where).out
    assert "is now version 1" in run("rollback", name, *where).out  # not 2, which never went live
    assert "no earlier version" in run("rollback", name, *where, code=1).err
    assert re.search(rf"{name}@1 +production", run("versions", name, *where).out)
    run("unalias", name, "production", *where)
    assert "Deleted 3 versions" in run("delete", name, "--all", *where).out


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


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("fit nowhere.csv --target y", 1, "nowhere.csv: No such file"),
        ("fit . --target y", 1, "Is a directory"),
        ("fit - --degree two", 1, "'degree'"),
        ("fit - --no-wait", 1, "needs a server"),
        ("models --store here --url http://127.0.0.1", 2, "not both"),
        ("promote houses --url http://127.0.0.1", 2, "which version"),
        ("serve --workers 0", 1, "RIDGEBEAM_WORKERS"),
    ],
)
def test_mistakes_are_named(run, arguments, code, words):
    assert words in run(*arguments.split(), code=code).err


@pytest.mark.parametrize("arguments", ["models", "show houses", "predict -", "update -"])
def test_a_mistyped_store_is_not_created(run, arguments):
    assert "no store in typo" in run(*arguments.split(), "--store", "typo", code=1).err
    assert not Path("typo").exists()


def test_a_job_asked_for_inside_the_file_is_refused_without_a_server(run):
    assert "needs a server" in run("fit", stdin=b'{"X": [1, 2], "y": [1, 2], "wait": false}', code=1).err


def test_advice_names_flags_but_quoted_text_is_left_alone():
    message = (
        "The model's column 'a k=1' needs date_order=dmy, allow_missing=true or wait=false, not area=North."
    )
    expected = (
        "The model's column 'a k=1' needs --date-order dmy, --allow-missing or --no-wait, not area=North."
    )
    assert in_flags(message) == expected
    assert in_flags("Say which, with target=. Or not.") == "Say which, with --target. Or not."
    assert in_flags("Say categorical=Area (m²)", "Area (m²)") == "Say --categorical 'Area (m²)'"


def test_a_server_that_is_down_has_its_own_exit_code(run, server, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    os.environ["RIDGEBEAM_URL"] = f"http://127.0.0.1:{free_port()}"
    assert "No answer from" in run("models", code=3).err
    assert "houses@1" in run("models", "--store", server.store).out


def test_users_text_stays_text(run, server):
    names = ["[red]x[/red]", "=1+1", ":smile:", "<img src=x onerror=alert(1)>", "\x1b]0;title\x07\x9b2J"]
    with Path("odd.csv").open("w", newline="") as file:
        rows = [[i % 3, names[i % 5], i % 7, i * i % 11, i % 13, i + i % 4] for i in range(60)]
        csv.writer(file).writerows([[*names, "[/y]"], *rows])
    where = "--url", server.url
    shown = run("fit", "odd.csv", "--model", "odd", "--target", "[/y]", "--basis", "linear", *where).out
    code, screen = on_a_terminal("predict", "odd.csv", "--model", "odd", "--id", "=1+1", *where)
    assert code == 0
    for text in shown, screen, run("explain", "odd.csv", "--model", "odd", *where).out:
        assert all(name in text for name in [*names[:4], r"\x1b]0;title\x07\x9b2J"])
        assert "\x07" not in text
    refused = run(
        "predict", "--model", "odd", *where, stdin=json.dumps(dict.fromkeys(names, names[4])).encode(), code=1
    )
    assert "\x1b" not in refused.err
    table = run("predict", "odd.csv", "--model", "odd", "--id", "=1+1", *where).out
    assert "1+1" in table
    assert not [cell for row in csv.reader(io.StringIO(table)) for cell in row if cell.startswith("=")]


def test_help_loads_no_numeric_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"], capture_output=True
    )
    assert b"--target" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "pyarrow", "sqlalchemy", "fastapi", "httpx"}
