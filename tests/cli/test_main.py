import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.cli.arguments import COMMAND, EXAMPLES
from tests.servers import free_port


def test_the_version_is_the_packages(run):
    assert run("--version").out == f"{version('ridgebeam')}\n"


def test_the_manual_has_every_command(run):
    manual = (EXAMPLES.parent / "docs" / "command-line.md").read_text()
    for group in [], ["store"]:
        names = re.findall(r"^  (\w+)", run(*group, "--help").out.split("Commands:")[1], re.MULTILINE)
        assert names
        assert [name for name in names if not re.search(rf"`{' '.join([*group, name])}[ `]", manual)] == []


def test_help_loads_no_numeric_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"], capture_output=True
    )
    assert b"--target" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "pyarrow", "sqlalchemy", "fastapi", "httpx"}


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


def test_a_server_that_is_down_has_its_own_exit_code(run, server, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    os.environ["RIDGEBEAM_URL"] = f"http://127.0.0.1:{free_port()}"
    assert "No answer from" in run("models", code=3).err
    assert "houses@1" in run("models", "--store", server.store).out
