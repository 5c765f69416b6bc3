import re

import httpx
import pytest

from ridgebeam.api.access import Access
from ridgebeam.api.server import serve
from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Settings
from tests.api.sales import HOUSE, answer, problem

PUBLIC = {"/health", "/ready", "/v2/health/live", "/v2/health/ready"}
WRITES = {
    ("POST", "/fit"),
    ("POST", "/update"),
    ("POST", "/models/houses/import"),
    ("PUT", "/models/houses/aliases/1"),
    ("DELETE", "/models/houses/aliases/1"),
    ("DELETE", "/models/houses"),
    ("DELETE", "/jobs/1"),
}


@pytest.fixture(scope="module")
def routes(keyed):
    paths = answer(keyed.http.get("/openapi.json"))["paths"]
    return [
        (method.upper(), re.sub(r"{\w+}", "1", re.sub("{name}|{ref}", "houses", path)))
        for path, methods in paths.items()
        for method in methods
    ]


@pytest.fixture(scope="module")
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    "authorization", [None, "Bearer", "Bearer all-s3cre", "Basic all-s3cret", b"Bearer \xff"]
)
def test_every_route_that_is_not_public_refuses_a_missing_or_wrong_key(stranger, routes, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    for method, path in routes:
        response = stranger.request(method, path, headers=headers)
        if path in PUBLIC:
            answer(response)
        else:
            problem(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"


def test_the_read_key_does_everything_but_write(stranger, routes):
    headers = {"Authorization": "bearer read-s3cret"}
    statuses = {route: stranger.request(*route, headers=headers).status_code for route in routes}
    assert {route for route, status in statuses.items() if status in (401, 403)} == WRITES
    assert answer(stranger.post("/predict?model=houses", json=HOUSE, headers=headers))["predictions"]


def test_every_route_refuses_an_unknown_option(keyed, routes):
    for method, path in routes:
        response = keyed.http.request(method, f"{path}?colour=red", json={"version": 1})
        assert "colour" in problem(response, 422)["detail"], path


def test_the_page_and_the_docs_are_public_and_load_nothing_from_elsewhere(stranger):
    for page in "/", "/docs":
        response = stranger.get(page)
        links = re.findall(r'(?:src|href)="(?!#|data:)([^"]+)"', response.text)
        assert links
        for link in links:
            assert "//" not in link
            assert stranger.get(response.url.join(link)).status_code == 200
    assert "default-src 'self'" in stranger.get("/").headers["content-security-policy"]


def test_the_report_may_run_no_script(keyed):
    assert (
        keyed.http.get("/models/houses/report")
        .headers["content-security-policy"]
        .startswith("default-src 'none'")
    )


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"Origin": "http://localhost:81", "Host": "localhost:81"}, None),
        ({"Origin": "https://prices.example", "Sec-Fetch-Site": "same-origin"}, None),
        ({"Origin": "https://prices.example", "X-Forwarded-Host": "prices.example"}, None),
        ({"Host": "[::1]:8000"}, None),
        ({"Origin": "https://other.example"}, "cross_site"),
        ({"Origin": "http://localhost:82", "Host": "localhost:81"}, "cross_site"),
        ({"Origin": "null"}, "cross_site"),
        ({"Sec-Fetch-Site": "same-site"}, "cross_site"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, "cross_site"),
        ({"Host": "other.example", "Sec-Fetch-Site": "same-origin"}, "foreign_host"),
        ({"Host": "localhost.other.example"}, "foreign_host"),
    ],
)
def test_only_the_servers_own_pages_may_call_it(server, headers, refusal):
    response = server.http.post("/predict?model=houses", json=HOUSE, headers=headers)
    assert answer(response, 403 if refusal else 200).get("code") == refusal


def test_a_link_from_another_site_opens_the_page(server):
    assert server.http.get(
        "/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    ).is_success


def test_a_key_admits_any_host_but_no_other_site(keyed):
    answer(keyed.http.get("/models", headers={"Host": "prices.example"}))
    problem(keyed.http.get("/models", headers={"Origin": "https://other.example"}), 403)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "prices.example"])
@pytest.mark.parametrize("keys", [{}, {"read_key": "k"}, {"api_key": " "}])
def test_it_will_not_start_beyond_loopback_without_a_key(host, keys, monkeypatch):
    monkeypatch.delattr("socket.create_server")  # so that this test can never listen there
    with pytest.raises(InvalidInput, match="export RIDGEBEAM_API_KEY="):
        serve(Settings(host=host, **keys))


def test_the_two_keys_must_differ():
    with pytest.raises(InvalidInput, match="must differ"):
        Access(Settings(api_key="k", read_key="k"))
