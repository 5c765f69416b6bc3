"""Tables as spreadsheets, databases and scripts export them, and ordinary ones that resemble those."""

import pandas as pd
import pytest

from ridgebeam.errors import InvalidInput
from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.reader import Reader
from tests.tables.helpers import (
    LIMITS,
    SMALL_BATCHES,
    as_workbook,
    days,
    learned,
    one_column,
    opened,
    refusal,
    shown,
    values_of,
)

HEADER, NORTH, SOUTH = (
    "area,sqft,price\n",
    "North,900,200\nNorth,1200,250\n",
    "South,1500,310\nSouth,700,90\n",
)
CLEAN = HEADER + NORTH + SOUTH
WIDE = "id,area,sqft,beds,price\n" + "".join(f"{n},North,{900 + n},{n % 3},{200 + n}\n" for n in range(12))


def answer(training, request):
    return values_of(opened(request), learn_columns(opened(training)).columns)[:, 0].tolist()


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{NORTH}North Total,2100,450\n{SOUTH}South Total,2200,400\nGrand Total,4300,850\n",
        f"{HEADER}{NORTH}Total,,450\n{SOUTH}Total,,400\n,,850\n",
        f"{HEADER}{NORTH}North,Subtotal,451\n{SOUTH}South,Subtotal,401\nTOTAL,,850\n",
        f"{HEADER}Total,4300,850\n{NORTH}{SOUTH}",
    ],
)
def test_totals_among_the_rows_are_left_out_with_a_warning(text):
    book = as_workbook(Sales=[line.split(",") for line in text.splitlines()])
    for source in text, book:
        assert learned(source) == learned(CLEAN)
        (warning,) = opened(source).warnings
        assert (warning["code"], warning["count"]) == ("totals_row", text.count("\n") - 5)


def test_subtotals_are_left_out_of_every_batch():
    text = HEADER + f"{NORTH}Subtotal,2100,450\n" * 400
    assert shown(text, SMALL_BATCHES) == shown(text) == shown(HEADER + NORTH * 400)


def test_an_error_below_a_subtotal_names_its_own_line():
    error = refusal(f"{HEADER}{NORTH}Subtotal,2100,450\n{SOUTH}West,big,100\n")
    assert (error.row, error.line) == (4, 7)


@pytest.mark.parametrize("foot", ["12,,,,2466", ",Median,905,,205", ",Total,,,2466\n,Min,,,200\n,Max,,,211"])
def test_counts_and_statistics_at_the_foot_are_left_out(foot):
    assert learned(WIDE + foot) == learned(WIDE)


@pytest.mark.parametrize(
    "text",
    [
        "damage,sqft,price\nPartial,900,200\nNone,800,300\nPartial,700,250\nTotal,1000,220\n",
        "damage,sqft,price\nPartial,900,200\nNone,800,300\nPartial,700,250\nTotal loss,,220\n",
        "damage,sqft,price\nTotal,900,200\nNone,800,300\nTotal,,\nPartial,700,250\n",
        "damage,sqft,price\nTotal,,\nTotal,,\nTotal,,\n",
        "sqft,price,a,b,c,d,note\n900,200,,,,,\n800,300,,,,,Total rehab\n700,250,,,,,\n",
        "grade,sqft,beds,lot\nGood,900,2,5\nAverage,800,,\n",
        "price\n100\n200\n300\n400\n500\n1500\n",
        "sqft,price\n900,200\n",
    ],
)
def test_rows_that_only_resemble_totals_are_kept(text):
    assert opened(text).rows == text.count("\n") - 1


@pytest.mark.parametrize("under", ["-----,-----,-----", ":---,===,---:", "-,-,$"])
def test_a_rule_or_units_under_the_header_is_no_row(under):
    assert learned(f"{HEADER}{under}\n{NORTH}{SOUTH}") == learned(CLEAN)


@pytest.mark.parametrize("header", ["area,kind,price\n\n", "area,kind,price,\n"])
def test_a_header_over_a_row_of_words_is_not_taken_for_a_title(header):
    assert opened(f"{header}N,flat,unknown\nS,house,3\nN,house,4\nS,flat,5\n").names == [
        "area",
        "kind",
        "price",
    ]


@pytest.mark.parametrize(
    ("names", "separator"),
    [("123", mark) for mark in ",;\t "] + [(["Mill Lane", "Old Farm", "Hill Top"], mark) for mark in ";\t "],
)
def test_row_names_as_r_writes_them_are_an_identifier(names, separator):
    text = '"town"~"sq ft"\n"{}"~"St Ives"~900\n"{}"~"Ely"~NA\n"{}"~"Ely"~700\n'.format(*names)
    columns, values = learned(text.replace("~", separator))
    assert columns["Unnamed: 0"].identifier
    assert (values["town"], values["sq ft"]) == (["St Ives", "Ely", "Ely"], [900, None, 700])


@pytest.mark.parametrize(
    "text",
    [
        "id,price\n1,200,5\n2,300,5\n3,9,5\n",
        '"a","b"\n"1","2","3"\n',
        '"a","b"\n"Ely",200,5\n',
        '"town","price"\n"Ayr",1,200\n"Ely",1,300\n"Rye",2,100\n',
    ],
)
def test_a_cell_too_many_is_not_taken_for_a_row_name(text):
    assert refusal(text).code == "too_many_cells"


@pytest.mark.parametrize("text", [WIDE, CLEAN * 9000, '{"a": 1}\n{"a": 2}\n'], ids=["csv", "long", "lines"])
def test_a_file_that_lost_its_line_ends_is_told_so(text):
    assert "--data-binary" in refusal(text.replace("\n", "")).detail


@pytest.mark.parametrize("rows", [1, 1000])
def test_odd_rows_keep_their_lines_in_a_file_of_any_length(rows):
    text = HEADER + '"North\nEnd",900,200\n' * rows + SOUTH + "West,800\nSource: the county\n"
    assert shown(text)["sqft"] == [900] * rows + [1500, 700, 800]
    assert f"line {2 * rows + 4}," in opened(text).warnings[0]["message"]
    assert refusal(text + "West,1,2,3\n").line == 2 * rows + 6


def test_a_total_that_is_left_out_is_not_also_a_short_row():
    table = opened("town,price,beds\nAyr,200,2\nEly,300,3\nRye,400,3\nTotal,900\n")
    assert [warning["code"] for warning in table.warnings] == ["totals_row"]


def test_a_frame_saved_twice_has_two_indexes():
    columns, _ = learned(",Unnamed: 0,price\n0,0,200\n1,1,310\n")
    assert [column.identifier for column in columns.values()] == [True, True, False]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_json_from_pandas_in_another_shape_says_which_to_write(orient):
    body = pd.DataFrame({"sqft": [900, 1200], "price": [200, 250]}).to_json(orient=orient)
    assert 'orient="records"' in refusal(body).detail


def test_json_lines_may_end_in_returns():
    assert shown(b'{"a": 1}\r{"a": 2}\r') == {"a": [1, 2]}


@pytest.mark.parametrize("limits", [LIMITS, SMALL_BATCHES])
@pytest.mark.parametrize(("usual", "odd"), [("$500", "€500"), ("5 EUR", "5 CHF"), ("6.25%", "6.25")])
def test_a_column_in_two_units_is_refused_with_the_row(usual, odd, limits):
    error = refusal(one_column([usual] * 3000 + [odd] * 9), limits)
    assert (error.code, error.row) == ("mixed_units", 3000)


def test_one_unit_may_be_written_in_several_ways():
    assert shown(one_column(["$5", "USD 6", "7", "US$8"]))["a"] == [5, 6, 7, 8]
    assert shown(one_column(["5%", "0.06", "0"]))["a"] == [0.05, 0.06, 0]


def test_a_row_in_another_currency_is_a_bad_row_of_a_request():
    reader = Reader(learn_columns(opened(one_column([1, 2]))).columns)
    assert reader.read(opened(one_column(["$1", "£2", "$3"])), skip_bad=True).skipped == [1]


@pytest.mark.parametrize("cell", ['="02360"', "'02360", "02360-1234"])
def test_a_postcode_is_one_level_however_it_was_kept(cell):
    assert answer(one_column(["02139", "02360"], "zip"), one_column([cell], "zip")) == [1]


def test_a_quantity_padded_to_a_fixed_width_is_no_code():
    assert shown(one_column(["00001200", "00000950"] * 9))["a"][:2] == [1200, 950]
    assert shown(one_column(["02139", "02360"] * 9))["a"][:2] == ["02139", "02360"]


@pytest.mark.parametrize(
    "cell",
    ["Fri Jul 26 14:30:00 UTC 2013", "Fri Jul 26 2013 16:30:00 GMT+0200 (CEST)", "7/26/2013 2:30 p.m."],
)
def test_times_as_other_programs_print_them(cell):
    assert shown(one_column([cell]))["a"] == ["2013-07-26T14:30:00"]


@pytest.mark.parametrize(("trained", "day"), [("12/25/2020", "2021-04-03"), ("12.25.2020", "2021-03-04")])
def test_a_date_with_dots_has_the_day_first_unless_training_had_it_otherwise(trained, day):
    assert answer(one_column([trained]), one_column(["03.04.2021"])) == [days(day)]


@pytest.mark.parametrize(("trained", "number"), [("1.5", 1.25), ("1,5", 1250)])
def test_training_settles_the_one_cell_of_a_request(trained, number):
    assert answer(one_column([trained, 2]), one_column(["1.250"])) == [number]


def test_infinity_in_a_python_record_is_not_taken_for_missing():
    assert answer(one_column([1, 2]), {"a": 1.25, "other": 1}) == [1.25]
    with pytest.raises(InvalidInput, match="not a finite number"):
        answer(one_column([1, 2]), {"a": float("inf"), "other": 1})


@pytest.mark.parametrize(
    ("trained", "sent"),
    [("$500", "500 EUR"), ("$500", "5%"), ("900 sq ft", "90 m²"), ("900", "90 m²"), ("$9/mo", "$99/yr")],
)
def test_a_request_wholly_in_another_unit_is_refused(trained, sent):
    for request in one_column([sent]), [{"a": sent, "other": 1}] * 3:
        with pytest.raises(InvalidInput) as caught:
            answer(one_column([trained]), request)
        assert (caught.value.code, caught.value.row, caught.value.column) == ("mixed_units", 0, "a")


def test_a_volume_is_no_answer_to_an_area():
    with pytest.raises(InvalidInput, match="'90 m3' is not a number"):
        answer(one_column(["80 m2"]), one_column(["70 m2", "90 m3"]))


def test_millions_in_training_are_on_the_scale_of_a_request():
    assert shown(one_column(["1.1M", "741K", "950000"]))["a"] == [1_100_000, 741_000, 950_000]
    assert answer(one_column(["$900,000"]), one_column(["1.2M"])) == [1_200_000]


def test_zero_and_a_mark_for_a_missing_cell_fit_any_unit():
    assert shown(one_column(["$0", "$0", "$80/mo"]))["a"] == [0, 0, 80]
    assert shown(one_column(["-999", "-999", "80 m²"]), missing=["-999"])["a"] == [None, None, 80]


@pytest.mark.parametrize("cell", ["R$ 1.250", "1.250 kr", "1.250 zł", "1.250 m²"])
def test_custom_does_not_make_a_fraction_of_what_may_be_thousands(cell):
    assert refusal(one_column([cell])).code == "ambiguous_number"
    assert shown(one_column([cell]), decimal=",")["a"] == [1250]


def test_a_request_may_leave_the_unit_out():
    assert answer(one_column(["900 sq ft"]), one_column(["1,200 SqFt", "800"])) == [1200, 800]
    assert answer(one_column(["$900"]), one_column(["USD 5", "6"])) == [5, 6]
    assert answer(one_column(["$900/mo"]), one_column(["$5", "6"])) == [5, 6]


@pytest.mark.parametrize(
    "cells",
    [
        ["900", "950", "0.25 acres"],
        ["900 sf", "950 ft2", "3"],
        ["741K", "800K", "1.2m"],
        ["0.5%", "0.2%", "0.7"],
    ],
)
def test_a_measure_among_other_numbers_is_refused_in_training(cells):
    error = refusal(one_column(cells))
    assert (error.code, error.row) == ("mixed_units", 2)
