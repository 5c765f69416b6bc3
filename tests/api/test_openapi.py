import re
import subprocess
import sys
from pathlib import Path

import pytest

from ridgebeam.errors import RidgebeamError
from ridgebeam.settings import Settings
from tests.api.sales import answer

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def operations(server):
    paths = answer(server.http.get("/openapi.json"))["paths"]
    return [
        (method.upper(), path, found) for path, methods in paths.items() for method, found in methods.items()
    ]


def test_the_examples_in_docs_run_in_order(server, operations):
    for method, path, operation in operations:
        if "{id}" in path or path.endswith("/import"):
            continue  # these take what another answer gave
        parameters = operation.get("parameters", [])
        url = path.format_map(
            {p["name"]: p["schema"]["examples"][0] for p in parameters if p["in"] == "path"}
        )
        query = {p["name"]: p["example"] for p in parameters if "example" in p}
        assert not [p for p in parameters if "default" in p["schema"]]  # /docs would send them all
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        response = server.http.request(method, url, params=query, json=body)
        assert str(response.status_code) in operation["responses"] and response.is_success, (
            url,
            response.text,
        )


def test_the_manual_has_every_route_and_option(operations):
    manual = (ROOT / "docs/api.md").read_text()
    routes = {f"{method} {path}" for method, path, _ in operations}
    options = {
        p["name"] for *_, found in operations for p in found.get("parameters", []) if p["in"] == "query"
    }
    assert {name for name in routes | options if f"`{name}`" not in manual} == set()


def test_the_manual_has_every_error_and_warning_code():
    files = [path for path in (ROOT / "service").rglob("*.py") if path.parent.name not in ("cli", "client")]
    source = "".join(path.read_text() for path in files if path.stem != "maintenance")
    kinds = "|".join(kind.__name__ for kind in RidgebeamError.__subclasses__())
    codes = set(re.findall(rf'\b(?:{kinds}|notice)\(\s*"(\w+)"', source))
    manual = (ROOT / "docs/api.md").read_text()
    assert len(codes) > 20
    assert {code for code in codes if f"`{code}`" not in manual} == set()


def test_the_manual_has_every_setting():
    manual = (ROOT / "docs/deployment.md").read_text()
    assert {name for name in Settings.model_fields if f"| `{name.upper()}` |" not in manual} == set()


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(keyed, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{keyed.url}/openapi.json"]
    command += ["--header", f"Authorization: {keyed.http.headers['authorization']}", "--checks", checks]
    command += ["--phases", "examples,fuzzing", "--max-examples", "8", "--seed", "0", "--no-shrink"]
    command += ["--suppress-health-check", "all", "--request-timeout", "120"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
