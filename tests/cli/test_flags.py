import json
import re

import pytest

from ridgebeam.cli.flags import in_flags
from ridgebeam.schemas import options
from tests.cli.arguments import NEW_SALES


@pytest.mark.parametrize("name", ["fit", "update", "predict", "evaluate", "explain", "comparables"])
def test_every_option_is_a_flag(run, name):
    fields = getattr(options, f"{name.capitalize()}Options").model_fields
    flags = set(re.findall(r"^  --([\w-]+)", run(name, "--help").out, re.MULTILINE))
    assert flags >= {(field.alias or key).replace("_", "-") for key, field in fields.items()}


def test_flags_reach_the_fit(run, where):
    flags = "--target price --features sqft --features beds --degree 1 --degree 2 --lambda 3 --no-standardize"
    more = "--cv loo --test-size 0 --defaults beds:3 --model flags --json"
    card = json.loads(run("fit", *flags.split(), *more.split(), *where, stdin=NEW_SALES.read_bytes()).out)
    expected = {"features": ["sqft", "beds"], "degree": [1, 2], "lambda": [3], "standardize": False}
    assert (expected | {"cv": "loo", "test_size": 0, "defaults": {"beds": "3"}}).items() <= card[
        "options"
    ].items()


def test_advice_names_flags_but_quoted_text_is_left_alone():
    message = (
        "The model's column 'a k=1' needs date_order=dmy, allow_missing=true or wait=false, not area=North."
    )
    expected = (
        "The model's column 'a k=1' needs --date-order dmy, --allow-missing or --no-wait, not area=North."
    )
    assert in_flags(message) == expected
    assert in_flags("Say which, with target=. Or not.") == "Say which, with --target. Or not."
    assert in_flags("Say categorical=Area (m²)", "Area (m²)") == "Say --categorical 'Area (m²)'"
