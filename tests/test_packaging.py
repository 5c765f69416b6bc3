"""Ridgebeam as users get it: installed outside the checkout, and described for Docker."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import Server, environment

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def program(name):
    return shutil.which(name) or pytest.skip(f"needs the program {name}")


def wheel(folder):
    run(*UV, "build", "--out-dir", folder, ROOT)  # by way of the source archive, so that is tried too
    return next(folder.glob("*.whl"))


def git_url(_):
    program("git")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.packaging
@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_the_installed_package_does_the_main_job(requirement, tmp_path, monkeypatch):
    program("curl")
    monkeypatch.chdir(tmp_path)
    run(*UV, "venv", "--python", os.environ.get("PACKAGING_PYTHON", sys.executable), "venv")
    run(*UV, "pip", "install", "--python", "venv", "--compile-bytecode", requirement(tmp_path))
    scripts = tmp_path / "venv" / "bin"
    assert run(scripts / "python", "-c", "import ridgebeam; print(ridgebeam.__file__)").startswith(
        str(tmp_path)
    )
    houses, new_sales = ROOT / "examples" / "houses.csv", ROOT / "examples" / "new_sales.csv"

    monkeypatch.setattr(sys, "executable", str(scripts / "python"))  # which is what Server starts
    with Server(tmp_path, fit_niceness=0) as server:

        def post(route, file):
            return server.http.post(route, content=file.read_bytes()).raise_for_status().json()

        assert post("/fit?model=houses&target=price", houses)["test"]["r2"] > 0.8
        assert post("/evaluate?model=houses", new_sales)["metrics"]["r2"] > 0.8
        assert len(post("/predict?model=houses", new_sales)["predictions"]) == 200
        for page in "/", "/docs", "/models/houses/report":
            assert "<html" in server.http.get(page).raise_for_status().text
        assert server.stop() == 0

    run(*UV, "pip", "install", "--python", "venv", "pytest")
    every_way_in = ROOT / "tests" / "client" / "test_every_way_in.py"
    run(scripts / "python", "-m", "pytest", "-p", "no:cacheprovider", "--no-skips", every_way_in)


def test_the_dockerfile_passes_hadolint():
    run(program("hadolint"), ROOT / "Dockerfile")


def compose_config(*arguments, **variables):
    command = [program("docker-compose"), "--env-file", os.devnull, *arguments, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True)


def test_compose_says_how_to_get_a_key():
    refused = compose_config()
    assert refused.returncode != 0
    assert "make .env" in refused.stderr


def test_compose_publishes_only_keyed_servers_and_only_on_loopback():
    done = compose_config("--profile", "cluster", api_key="secret")
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    published = {name: service for name, service in services.items() if "ports" in service}
    assert published.keys() == {"ridgebeam", "replica-1", "replica-2"}
    for service in published.values():
        assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
        assert service["environment"]["RIDGEBEAM_API_KEY"] == "secret"
    for name in services.keys() - published.keys():
        assert services[name]["networks"].keys() == {"cluster"}
