import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgebeam.errors import InvalidInput
from ridgebeam.features.expression import parse

x, y = np.array([0.5, 2.0, 3.0]), np.array([4.0, 1.0, 0.25])
COLUMNS = {"x": x, "y": y, "lot area (m²)": y, "class": x, "größe": x, "a`b": y, "Lot.Area": y, "exp": x}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2*y", x**2 * y),
        ("-x**2", -(x**2)),
        ("2^x^2", 2 ** (x**2)),
        ("x^-1 * y", y / x),
        ("x - y - 1", x - y - 1),
        ("x / y / 2 + .5e1", x / y / 2 + 5),
        (" LN(5*x) + log10(y)", np.log(5 * x) + np.log10(y)),
        ("exp(exp-y)", np.exp(x - y)),
        ("sqrt(abs(sin(x) * cos(y)))", np.sqrt(np.abs(np.sin(x) * np.cos(y)))),
        ("(`lot area (m²)` + class) * größe", (y + x) * x),
        ("`a``b` * Lot.Area", y * y),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(parse(text).evaluate(COLUMNS.get), expected)


def test_names_come_once_in_order():
    assert parse("y * ln(x) + y / `a b`").names == ["y", "x", "a b"]


@pytest.mark.parametrize("text", ["ln(y-1)", "1/(1/(y-1))", "ln(y-1)^0", "exp(-exp(2000*(2-y)))", "x/(y-1)"])
def test_outside_the_domain_is_nan(text):
    assert np.isnan(parse(text).evaluate(COLUMNS.get)[:2]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "missing at the end"),
        ("(x", "missing at the end"),
        ("2x", "operator"),
        ("lot area", "backquotes"),
        ("`x", "character 1"),
        ("log(x)", "ln, log10"),
        ("__import__('os')", "not one of the functions"),
        ("x[0]", "character 2"),
        ("1e999*x", "too large"),
        ("2020", "no column"),
        ("(" * 200 + "x" + ")" * 200, "nested"),
        ("-" * 400 + "x", "nested"),
        ("x+" * 300 + "x", "limit is 500"),
    ],
)
def test_refusals_name_the_cause(text, reason):
    with pytest.raises(InvalidInput, match=reason):
        parse(text)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"xy()+-*/^`9. ", "ln(", "1e308"]) | st.characters()).map("".join))
def test_any_text_is_evaluated_or_refused(text):
    try:
        expression = parse(text)
    except InvalidInput:
        return
    assert expression.evaluate(lambda name: x).shape == x.shape
