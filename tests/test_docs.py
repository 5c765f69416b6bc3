"""The manual's commands run against a real server, and its links lead somewhere.

A comment just above a block changes that: `<!-- not run: why -->`, or `<!-- fails -->` for a shell error.
"""

import gc
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.servers import Server, environment

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "model_store" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STRICT_CURL = 'curl() { command curl --silent --show-error --fail "$@"; }\n'


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def runnable_blocks(page):
    """Each block with the comment above it, if any."""
    tokens = parse(page)
    notes = ["", *(token.content * (token.type == "html_block") for token in tokens)]
    blocks = zip(tokens, notes, strict=False)
    return [
        (block, note) for block, note in blocks if block.info in ("sh", "python") and "not run" not in note
    ]


def name_of(page):
    return str(page.relative_to(ROOT))


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-e", "-o", "pipefail", "-c", STRICT_CURL + script]
    env = environment(fit_niceness=0) | {"PATH": path}
    return subprocess.run(
        command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=300
    )


@pytest.fixture(scope="module")
def starting_folder(tmp_path_factory):
    """What every page may assume: the examples, and houses@1 in ./model_store."""
    if not shutil.which("curl"):
        pytest.skip("needs the program curl")
    folder = tmp_path_factory.mktemp("docs")
    shutil.copytree(ROOT / "examples", folder / "examples")
    done = shell("ridgebeam fit examples/houses.csv --target price --model houses", folder)
    assert done.returncode == 0, done.stderr.decode()
    return folder


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # short examples leave their clients open
@pytest.mark.parametrize("page", [page for page in PAGES if runnable_blocks(page)], ids=name_of)
def test_the_commands_run(page, starting_folder, tmp_path, monkeypatch):
    shutil.copytree(starting_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with Server(tmp_path) as server:
        for block, note in runnable_blocks(page):
            code = re.sub(r"(localhost|127\.0\.0\.1):8000", urlsplit(server.url).netloc, block.content)
            line = block.map[0] + 1
            if block.info == "python":
                exec(compile("\n" * line + code, page, "exec"), namespace)
            else:
                done = shell(code, tmp_path)
                failed = done.returncode != 0
                assert failed == ("fails" in note), f"{name_of(page)}:{line}\n{code}{done.stderr.decode()}"
    namespace.clear()
    gc.collect()


def anchors(page):
    tokens = parse(page)
    headings = [
        tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    inline = [child.attrs for token in parse(page) for child in token.children or []]
    broken = []
    for link in (attrs[name] for attrs in inline for name in ("href", "src") if name in attrs):
        parts = urlsplit(unquote(link))
        target = page.parent / parts.path if parts.path else page
        if not parts.scheme and not (
            target.exists() and (not parts.fragment or parts.fragment in anchors(target))
        ):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [name_of(page) for page in ROOT.glob("docs/*.md") if f"({name_of(page)}" not in readme] == []
