import csv
import io
import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.cli.arguments import COMMAND
from tests.servers import environment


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
