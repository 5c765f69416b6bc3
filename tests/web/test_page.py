"""The page in real Chromium, against a real server."""

import csv
import re
from urllib.parse import urlsplit

import pytest

from tests.servers import Server

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("page")) as server:
        yield server


@pytest.fixture
def refusals():
    """The statuses that a test provokes. Chromium logs each as a console error."""
    return []


@pytest.fixture
def page(browser, refusals):
    """Fails the test on any console error, script error, alert or request to another host."""
    faults, hosts = [], set()
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        context.on("console", lambda entry: entry.type in ("error", "warning") and faults.append(entry.text))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("dialog", lambda dialog: (faults.append("an alert ran"), dialog.dismiss()))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield context.new_page()
    assert [fault for fault in faults if not any(f"status of {code}" in fault for code in refusals)] == []
    assert hosts - {None} == {"127.0.0.1"}


def store(server, path, **options):
    answer = server.http.post("/fit", content=path.read_bytes(), params={"basis": "linear"} | options)
    return answer.raise_for_status().json()


def choose(page, form, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator(f"{form} [type=file]").set_input_files(file)


def drop(page, zone, path):
    box, browser = zone.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in "dragEnter", "dragOver", "drop":
        event = {"type": step, "x": box["x"] + 40, "y": box["y"] + 40, "data": data}
        browser.send("Input.dispatchDragEvent", event)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def saved_rows(page):
    with page.expect_download() as download:
        press(page, "Download predictions")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def tab_to(page, control):
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {control}")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_from_a_file_to_a_price_a_batch_and_a_report(page, server, examples):
    assert "default-src 'self'" in page.goto(server.url).headers["content-security-policy"]
    drop(page, page.get_by_label("Drop a file here"), examples / "houses.csv")
    expect(page.get_by_label("Column to predict")).to_have_value("price")
    expect(page.get_by_label("Type of area")).to_have_value("category")
    expect(page.get_by_label("Use id")).not_to_be_checked()
    page.get_by_label("Use baths").uncheck()
    page.get_by_label("Type of beds").select_option("category")
    press(page, "Fit model")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator("h1")).to_have_text("houses, version 1")
    card = server.http.get("/models/houses").json()
    assert (card["options"]["exclude"], card["options"]["categorical"]) == (["baths"], ["beds"])
    expect(page.locator(".figures")).to_contain_text(f"{card['test']['mae']:,.0f} average error")

    house = {"sqft": 2400, "year_built": 1995, "latitude": 41.53, "longitude": -96.2}
    house["sale_date"] = "2025-01-01"
    for name, value in house.items():
        page.locator("#quote").get_by_label(name).fill(str(value))
    for name, level in (levels := {"area": "North", "beds": "4"}).items():
        page.locator("#quote").get_by_label(name).select_option(level)
    press(page, "Estimate")
    quote = server.http.post("/predict?model=houses&interval=0.9", json=house | levels).json()
    expect(page.locator(".estimate")).to_have_text(f"{quote['predictions'][0]:,.0f}")
    expect(page.locator("#answer")).to_contain_text(f"{quote['lower'][0]:,.0f} to {quote['upper'][0]:,.0f}")
    expect(page.locator("#answer tr", has_text="sqft")).to_contain_text("+")

    batch = examples / "new_sales.csv"
    page.locator("#batch [type=file]").set_input_files(batch)
    page.get_by_label("Column to copy").select_option("id")
    rows = saved_rows(page)
    direct = server.http.post("/predict?model=houses&id=id", content=batch.read_bytes()).json()
    assert [float(row["prediction"]) for row in rows] == pytest.approx(direct["predictions"])
    assert [row["id"] for row in rows] == list(map(str, direct["ids"]))

    with page.expect_popup() as report:
        page.get_by_role("link", name="Full report").click()
    expect(report.value.locator("h1")).to_have_text("Estimating price")
    expect(report.value.get_by_role("img", name="Estimated against actual")).to_be_visible()


def test_an_update_adds_to_the_version_that_is_shown(page, server, examples):
    for features in ["sqft", "sale_date"], "beds":
        store(server, examples / "houses.csv", model="growing", target="price", features=features)
    page.goto(f"{server.url}/#growing@1")
    page.locator("#update [type=file]").set_input_files(examples / "new_sales.csv")
    press(page, "Add as a new version")
    expect(page.locator("h1")).to_have_text("growing, version 3")
    expect(page.locator("#about")).to_contain_text("It is version 1 with 200 rows added.")
    card = server.http.get("/models/growing@3").json()
    assert card["rows"] == 2200
    expect(page.locator("#about")).to_contain_text(f"off by {card['update']['parent_score']['mae']:,.0f} ")


def test_versions_are_compared_promoted_and_rolled_back(page, server, examples):
    store(server, examples / "houses.csv", model="rivals", target="price", features="beds")
    store(server, examples / "houses.csv", model="rivals", target="price")
    page.goto(server.url)
    page.get_by_role("link", name="rivals").click()
    page.locator("#compare [type=file]").set_input_files(examples / "new_sales.csv")
    press(page, "Compare")
    expect(page.locator("#compare")).to_contain_text("Version 2 is better")
    for version in 2, 1:
        press(page, f"Promote version {version}")
        expect(page.locator("#versions tr", has_text="In production")).to_contain_text(f"Version {version}")
        assert server.http.get("/models/rivals").json()["version"] == version


def test_by_keyboard_at_a_phones_width(page, server, examples):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.url)
    tab_to(page, page.locator("[type=file]"))
    page.locator("[type=file]").set_input_files(examples / "new_sales.csv")
    expect(page.get_by_label("Model name")).to_have_value("new_sales")
    assert not overflows(page)
    tab_to(page, page.get_by_role("button", name="Fit model"))
    page.keyboard.press("Enter")
    tab_to(page, page.locator("#quote").get_by_label("sqft"))
    page.keyboard.type("1800\n")
    expect(page.locator(".estimate")).to_be_in_viewport()
    assert not overflows(page)
    page.goto(f"{server.url}/models/new_sales/report")
    assert not overflows(page)


def test_hostile_names_stay_text(page, server, hostile_names, hostile_table):
    target, *features = hostile_names
    page.goto(server.url)
    page.locator("[type=file]").set_input_files(hostile_table)
    expect(page.locator(".drop b")).to_have_text(hostile_table.name)
    expect(page.locator("#fit td:nth-child(2)")).to_have_text([*hostile_names, "kind"])
    page.get_by_label("Column to predict").select_option(target)
    page.get_by_label("Kind of model").select_option("linear")
    assert page.locator("main img").count() == 0
    press(page, "Fit model")
    page.locator("#quote").get_by_label("kind").select_option(target)
    press(page, "Estimate")
    expect(page.locator("#answer")).to_contain_text(f"Estimated {target}")
    assert sorted(page.locator("#answer td:first-child").all_inner_texts()) == sorted([*features, "kind"])
    assert page.locator("main img").count() == 0

    page.locator("#batch [type=file]").set_input_files(hostile_table)
    page.get_by_label("Column to copy").select_option("kind")
    assert [row["kind"] for row in saved_rows(page)[:3]] == [target, "'=1+1", "[red]x"]

    page.goto(page.get_by_role("link", name="Full report").evaluate("link => link.href"))
    assert all(name in page.inner_text("body") for name in hostile_names)
    assert page.locator("img").count() == 0


def test_an_ambiguous_file_leads_to_the_option_that_settles_it(page, server, refusals):
    refusals.append(422)
    page.goto(server.url)
    rows = [f"0{1 + row % 9}/0{1 + row % 7}/2021,{100 + row}" for row in range(12)]
    table = "\n".join(["sold,price", *rows])
    choose(page, "#read", "first.csv", table)
    expect(page.locator("#read .error")).to_contain_text("sold")
    expect(page.get_by_label("Date order")).to_be_focused()
    page.get_by_label("Date order").select_option("mdy")
    expect(page.locator("#fit")).to_be_visible()
    choose(page, "#read", "dates.csv", table)  # another file does not inherit the answer
    expect(page.locator("#read .error")).to_contain_text("sold")
    page.get_by_label("Date order").select_option("dmy")
    press(page, "Fit model")
    expect(page.locator("h1")).to_have_text("dates, version 1")
    assert server.http.get("/models/dates").json()["options"]["date_order"] == "dmy"


@pytest.mark.parametrize(
    ("option", "text", "kind"),
    [("Marks for a missing cell", "tbd; 12B", "number"), ("Columns that hold labels", "unit", "category")],
)
def test_a_stray_word_is_a_missing_cell_or_a_label(page, server, refusals, option, text, kind):
    refusals.append(422)
    page.goto(server.url)
    rows = [f"{7 * row},{100 + row}" for row in range(40)]
    choose(page, "#read", f"{kind}.csv", "\n".join(["unit,price", *rows, "12B,90"]))
    expect(page.locator("#read .error")).to_contain_text("12B")
    page.get_by_label(option).fill(text)
    page.keyboard.press("Enter")
    press(page, "Fit model")
    expect(page.locator("h1")).to_have_text(f"{kind}, version 1")
    assert server.http.get(f"/models/{kind}").json()["columns"][0]["type"] == kind


def test_a_price_with_a_unit_is_the_likely_target(page, server):
    page.goto(server.url)
    rows = [f"{100 + 7 * row},{row % 4}" for row in range(12)]
    choose(page, "#read", "Café sales.csv", "\n".join(["Sale price (£),beds", *rows]))
    expect(page.get_by_label("Column to predict")).to_have_value("Sale price (£)")
    expect(page.get_by_label("Model name")).to_have_value("Cafe_sales")


def test_errors_show_beside_their_cause(page, server, examples, refusals):
    refusals += [404, 422]
    page.goto(f"{server.url}/#absent")
    expect(page.locator("main .error")).to_contain_text("absent")

    store(server, examples / "houses.csv", model="logs", target="price", basis="custom", terms="ln(sqft)")
    page.goto(f"{server.url}/#logs")
    page.locator("#quote").get_by_label("sqft").fill("-5")
    press(page, "Estimate")
    expect(page.locator("#quote .error", has_text="ln(sqft)")).to_be_visible()

    press(page, "Download predictions")
    expect(page.locator("#batch .error")).to_have_text("Choose a file first.")
    choose(page, "#batch", "rows.csv", "sqft\n1500\nbig\n")
    press(page, "Download predictions")
    expect(page.locator("#batch .error")).to_contain_text("big")
    page.get_by_label("Skip bad rows").check()
    assert [bool(row["prediction"]) for row in saved_rows(page)] == [True, False]


def test_a_refused_field_gets_its_error_until_it_is_mended(page, server, examples, refusals):
    refusals.append(422)
    store(server, examples / "houses.csv", model="fields", target="price")
    page.goto(f"{server.url}/#fields")
    field = page.locator("#quote").get_by_label("sale_date")
    field.fill("20250-01-01")
    press(page, "Estimate")
    expect(field).to_be_focused()
    expect(page.locator("label:has(:focus) + .error")).to_contain_text("20250")
    field.fill("")
    press(page, "Estimate")
    expect(page.locator("#answer")).to_contain_text("Left blank: sale_date.")
    expect(page.locator(".error:visible")).to_have_count(0)


def test_a_fit_can_be_cancelled(page, tmp_path, examples):
    # On a new server the fit has to wait for a worker to start.
    with Server(tmp_path) as server:
        page.goto(server.url)
        page.locator("[type=file]").set_input_files(examples / "houses.csv")
        press(page, "Fit model")
        press(page, "Cancel")
        expect(page.locator("#fit .error")).to_have_text("The fit was cancelled.")
        assert server.http.get("/models").json()["total"] == 0


def test_a_label_is_predicted_by_neighbours(page, server):
    page.goto(server.url)
    rows = [f"{size + 0.5},{'small' if size < 20 else 'large'}" for size in range(40)]
    choose(page, "#read", "sizes.csv", "\n".join(["size,class", *rows]))
    page.get_by_label("Column to predict").select_option("class")
    press(page, "Fit model")
    page.locator("#quote").get_by_label("size").fill("3")
    press(page, "Estimate")
    expect(page.locator(".estimate")).to_have_text("small")


def test_a_key_is_asked_for_when_needed(page, tmp_path, examples, refusals):
    refusals += [401, 403]
    reader, writer = "r" * 32, "w" * 32

    def enter(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    with Server(tmp_path, api_key=writer, read_key=reader) as server:
        store(server, examples / "new_sales.csv", model="locked", target="price")
        page.goto(server.url)
        enter("wrong")
        expect(page.locator("dialog .error")).to_have_text(re.compile("key"))
        enter(reader)
        page.get_by_role("link", name="locked").click()
        with page.expect_download() as report:
            page.get_by_role("link", name="Full report").click()
        assert "Estimating price" in report.value.path().read_text(encoding="utf-8")

        press(page, "Promote version 1")
        press(page, "Cancel")
        expect(page.locator("#versions .error")).to_contain_text("key")
        press(page, "Promote version 1")
        enter(writer)
        expect(page.locator("#versions .tag")).to_have_text("In production")
