import numpy as np
import pytest

from ridgebeam.schemas.card import ColumnSummary
from ridgebeam.settings import Limits
from ridgebeam.tables.learning import extend_columns, learn_columns
from tests.tables.helpers import learned, one_column, opened, refusal, values_of

UNIQUE = list(range(1001, 1041))
ADDRESSES = [f"{number} Mill Lane" for number in range(40)]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "reason"),
    [
        ("id", UNIQUE, "number", "an identifier"),
        ("ParcelID", UNIQUE, "number", "an identifier"),
        ("Sale No.", UNIQUE, "number", "an identifier"),
        ("id", list(range(200)) * 2, "number", "an identifier"),
        ("listing_id", [f"A-{number}" for number in UNIQUE], "text", "an identifier"),
        ("id", [10**18 + number for number in UNIQUE], "text", "an identifier"),
        ("sqft", UNIQUE, "number", None),
        ("paid", UNIQUE, "number", None),
        ("number of visits", UNIQUE, "number", None),
        ("price index", UNIQUE, "number", None),
        ("lines of code", UNIQUE, "number", None),
        ("zip_population", UNIQUE, "number", None),
        ("district_id", [1, 2, 3] * 9, "category", None),
        ("ZIP CODE", UNIQUE, "category", None),
        ("district", ["02360", "10312"] * 9, "category", None),
        ("sqft", [f"{number:06}" for number in UNIQUE], "number", None),
        ("month", ["01", "02", "12"] * 9, "number", None),
        ("class", ["1", "2", "1A"], "category", None),
        ("class", ["1"] * 500 + ["2", "4", "2B"], "category", None),
        ("class", ["1", "2", "A", "B"] * 5, "category", None),
        ("kind", ["flat", "house", "flat", "barn", "3"], "category", None),
        ("area", ["North", "South", "East"], "category", None),
        ("address", ADDRESSES, "text", "free text"),
        ("notes", [f"A long remark about the house, number {n}" for n in range(3)], "text", "free text"),
        ("Agent notes", ["Needs a roof", "Sold as is", ""] * 9, "text", "free text"),
        ("blurb", ["Chain free"] * 60 + [f"A view of {a}" for a in ADDRESSES], "text", "free text"),
        ("remarks", ["12", "15", "2021", "Needs a roof"], "text", "free text"),
        ("Note", ["good", "fair"] * 9, "category", None),
        ("use", [f"Homes of one family in class {n}" for n in "ABCDEFGHIJKLMNO"] * 3, "category", None),
        ("tenure", ["6 months", "2 years", "3 years", "10+ years"] * 9, "category", None),
        ("tenure", ["6 months", "2 years"] * 9, "category", None),
        ("living", [f"{number} sq ft" for number in UNIQUE], "number", None),
        ("rate", [14.62] * 3, "number", "constant"),
        ("rate", [0.1 + 0.2, 0.3], "number", "constant"),
        ("epoch", [1.7e12, 1.7e12 + 1], "number", None),
        ("town", ["Bern", "BERN"], "category", "constant"),
        ("pool", ["x", "", "x"], "category", None),
        ("nothing", ["", "NA"], "number", "empty"),
    ],
)
def test_type_and_reason(name, cells, kind, reason):
    column = learned(one_column(cells, name))[0][name]
    assert (column.type, column.reason, column.identifier) == (kind, reason, reason == "an identifier")
    assert ColumnSummary(**column.summary()).used == (reason is None)


@pytest.mark.parametrize(
    "cells",
    [
        [2, 3, 4] * 9 + ["unknown"],
        [2, 3, 4] * 9 + ["x"],
        [2, 3, 4] * 9 + ["3beds"],
        [*UNIQUE, "12OO"],
        UNIQUE + ["ask"] * 60,
        [1.5, 2.5, 1.5, 2.5, "x"],
    ],
)
def test_quantities_never_turn_into_a_category(cells):
    error = refusal(one_column(cells))
    assert error.code == "not_a_number"
    assert "categorical=a" in error.detail


def test_constant_columns_of_an_array_are_found_from_all_rows():
    x = np.zeros((100, 3))
    x[-1, 1], x[:, 2] = 5, 14.62 * (1 + np.arange(100) % 2 * 2e-16)
    assert [column.reason for column in learn_columns(opened(x)).columns] == ["constant", None, "constant"]


def test_options_rescue_any_column():
    table = {"id": UNIQUE, "address": ADDRESSES, "zip": UNIQUE, "beds": [1, 2] * 20, "street": ADDRESSES}
    roles = {"numeric": ["ID", "zip"], "categorical": ["address", "beds"], "features": ["street"]}
    columns, _ = learned(table, roles=roles)
    assert " ".join(column.type for column in columns.values()) == "number category number category category"
    assert not any(column.reason for column in columns.values())
    assert refusal(table, roles={"numeric": ["address"]}).code == "not_a_number"
    assert "Did you mean 'beds'" in refusal(table, roles={"numeric": ["bedz"]}).detail


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [("id", UNIQUE, "number"), ("zip", [5, 5], "number"), ("address", ADDRESSES, "category")],
)
def test_the_target_is_a_number_or_labels(name, cells, kind):
    (column,) = learn_columns(opened({name: cells}), target=name).columns
    assert (column.type, column.reason) == (kind, None)


def test_an_unwanted_column_causes_no_error_but_an_id_still_groups_rows():
    table = opened({"id": [7, 8, 9, 9], "bad": [1, 2, 3, "big"], "good": [1, 2, 3, 4]})
    identifier, bad, _ = learn_columns(table, wanted=["good"]).columns
    assert identifier.identifier
    assert bad.reason == "left out"


def test_equal_text_has_equal_values_in_any_table():
    (column,) = learn_columns(opened({"address": ADDRESSES})).columns
    first = values_of(opened({"address": ADDRESSES}), [column])[:, 0]
    second = values_of(
        opened({"address": ["3 MILL LANE ", "a much longer address than any", None]}), [column]
    )[:, 0]
    assert len(set(first)) == 40
    assert second[0] == first[3]
    assert np.isnan(second[2])


def test_too_many_levels_are_refused_unless_they_only_group_rows():
    table, limits = {"street": ADDRESSES * 3}, Limits(max_levels=39)
    assert refusal(table, limits).code == "too_many_levels"
    assert learned(table, limits, {"keys": ["street"]})[0]["street"].type == "text"


def test_levels_are_sorted_and_new_ones_come_after():
    columns = learn_columns(opened({"zip": [10312, 2360, 900], "n": [1, 2, 3]})).columns
    assert columns[0].levels == ("900", "2360", "10312")
    extended = extend_columns(columns, opened("n,ZIP\n1,02360\n2,501\n3,\n"))
    assert extended[0].levels == ("900", "2360", "10312", "501")
    assert extended[1] == columns[1]


@pytest.mark.parametrize(
    ("file", "rows", "types", "unused"),
    [
        ("ames", 2930, {"Lot Frontage": "number", "Alley": "category"}, {"Order", "PID"}),
        ("king_county", 21_613, {"date": "date", "zipcode": "category", "price": "number"}, {"id"}),
        ("auto_mpg", 398, {"horsepower": "number"}, {"name"}),
        ("wine_quality_red", 1599, {"density": "number"}, set()),
        ("gasoline_nir", 60, {"900 nm": "number"}, set()),
        (
            "nyc_staten_island",
            2021,
            {"SALE PRICE": "number", "SALE DATE": "date", "TAX CLASS AT PRESENT": "category"},
            {"BOROUGH", "LOT", "EASE-MENT", "ADDRESS", "APARTMENT NUMBER"},
        ),
    ],
)
def test_public_tables(public_data, file, rows, types, unused):
    found = learn_columns(opened(public_data / f"{file}.csv"))
    assert found.rows == rows
    assert {column.name: column.type for column in found.columns}.items() >= types.items()
    assert {column.name for column in found.columns if column.reason} == unused
