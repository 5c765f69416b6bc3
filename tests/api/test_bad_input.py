import pytest

from tests.api.sales import HOUSE, SALES, answer, begun, csv, problem

TABLE = csv(SALES)
WIDE = {"X": [[(i * j) % 17 + i for j in range(500)] for i in range(20)], "y": list(range(20))}
FORM = {"Content-Type": "multipart/form-data; boundary=x"}
PART = b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + TABLE + b"\r\n"
FIT, PREDICT = "/fit?model=bad&target=price", "/predict?model=houses"

# The request, the status, and a word of the cause that the answer must name.
CASES = {
    "empty body": ("POST", FIT, {}, 422, "empty"),
    "no rows": ("POST", FIT, {"content": "sqft,price\n"}, 422, "row"),
    "unknown target": ("POST", "/fit?model=bad&target=prise", {"content": TABLE}, 422, "price"),
    "unknown option": ("POST", f"{FIT}&degre=2", {"content": TABLE}, 422, "degree"),
    "option in body": ("POST", PREDICT, {"json": {"rows": [HOUSE], "intervall": 0.9}}, 422, "interval"),
    "option in form": ("POST", PREDICT, {"files": {"file": TABLE}, "data": {"colour": "red"}}, 422, "colour"),
    "a percentage": ("POST", f"{PREDICT}&interval=90", {"json": HOUSE}, 422, "write 0.9."),
    "query over /v2": ("POST", "/v2/models/houses/infer?interval=0.9", {"json": {}}, 422, "interval"),
    "repeated option": ("POST", f"{PREDICT}&model=other", {"json": HOUSE}, 422, "model"),
    "unknown model": ("POST", "/predict?model=huoses", {"json": HOUSE}, 404, "houses"),
    "unknown version": ("POST", "/explain?model=houses@9", {"json": HOUSE}, 404, "9"),
    "ragged": ("POST", "/fit?model=bad", {"json": {"X": [[1, 2], [3]], "y": [1, 2]}}, 422, "row"),
    "text for a number": ("POST", PREDICT, {"json": HOUSE | {"sqft": "big"}}, 422, "sqft"),
    "absent column": ("POST", PREDICT, {"json": {"sqt": 1, "beds": 3, "area": "North"}}, 422, "sqft"),
    "NaN": ("POST", PREDICT, {"content": '{"sqft": NaN, "beds": 3, "area": "North"}'}, 422, "sqft"),
    "1e999": ("POST", PREDICT, {"content": '{"sqft": 1e999, "beds": 3, "area": "North"}'}, 422, "sqft"),
    "a path for a name": ("POST", "/fit?model=../x&target=price", {"content": TABLE}, 422, "name"),
    "too many terms": ("POST", "/fit?model=bad&degree=5", {"json": WIDE}, 422, "terms"),
    "cut form": ("POST", FIT, {"content": PART, "headers": FORM}, 422, "cut short"),
    "two files": ("POST", FIT, {"content": PART * 2 + b"--x--\r\n", "headers": FORM}, 422, "one table"),
    "misnamed part": ("POST", FIT, {"files": {"data": TABLE}}, 422, "'file'"),
    "huge field": ("POST", FIT, {"files": {"file": TABLE}, "data": {"sheet": "x" * 2**21}}, 413, "fields"),
    "brotli": ("POST", PREDICT, {"content": "x", "headers": {"Content-Encoding": "br"}}, 422, "gzip"),
    "a pickle": ("POST", "/models/bad/import", {"content": b"\x80\x04K\x01."}, 422, "export"),
    "no version": ("PUT", "/models/houses/aliases/live", {}, 422, "version"),
    "odd version": ("PUT", "/models/houses/aliases/live", {"content": '{"version": NaN}'}, 422, "version"),
    "half a character": ("POST", FIT + '&defaults={"\\ud800": 1}', {"content": TABLE}, 422, "default"),
    "no route": ("GET", "/modles", {}, 404, "/docs"),
    "no file": ("GET", "/static/%2e%2e/report.py", {}, 404, "route"),
    "no model named": ("POST", "/predict", {"json": {"sqft": 1}}, 404, "model=name"),
    "wrong method": ("GET", "/predict", {}, 405, "method"),
}


def snapshot(server):
    files = {path: path.read_bytes() for path in server.store.glob("artifacts/*")}
    assert files
    return files, answer(server.http.get("/models")), answer(server.http.get("/jobs"))["total"]


@pytest.mark.parametrize(("method", "url", "sent", "status", "cause"), CASES.values(), ids=CASES)
def test_bad_input_names_its_cause_and_changes_nothing(server, method, url, sent, status, cause):
    before = snapshot(server)
    assert cause in problem(server.http.request(method, url, **sent), status)["detail"].lower()
    assert snapshot(server) == before


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("/models/houses", "GET, HEAD, DELETE"), ("/predict", "POST"), ("/static/page.css", "GET, HEAD")],
)
def test_a_wrong_method_is_told_every_right_one(server, path, allowed):
    assert server.http.patch(path).headers["allow"] == allowed


def test_an_error_in_a_file_gives_row_column_and_line(server):
    found = problem(server.http.post(PREDICT, content="sqft,beds,area\n1,2,North\n3,many,South\n"), 422)
    assert (found["row"], found["column"], found["line"]) == (1, "beds", 3)


def test_strange_but_usable_input_gets_an_answer_and_warnings(server):
    found = answer(server.http.post(PREDICT, json={"sqft": -1e9, "beds": None, "area": "Moon"}))
    assert {warning["code"] for warning in found["warnings"]} == {
        "extrapolation",
        "missing_value",
        "unseen_category",
    }


@pytest.mark.parametrize("path", [FIT, PREDICT, "/v2/models/houses/infer", "/models/bad/import"])
def test_a_body_declared_too_large_is_refused_before_it_is_sent(server, path):
    with begun(server, path, 2**40) as finish:
        status, body = finish(b"")
    assert status == 413
    assert b"body_too_large" in body
