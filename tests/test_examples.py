"""The examples show what they say they show."""

import runpy
import shutil
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def test_the_example_tables_are_what_their_script_writes(tmp_path):
    runpy.run_path(shutil.copy(EXAMPLES / "make_houses.py", tmp_path), run_name="__main__")
    for name in "houses.csv", "new_sales.csv":
        assert (tmp_path / name).read_text().splitlines() == (EXAMPLES / name).read_text().splitlines()


def test_the_tour_underfits_overfits_and_is_cured(capsys):
    runpy.run_path(str(EXAMPLES / "tour.py"))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    stiff, right, free, more_rows, penalized = ({"train": float(r[-2]), "new": float(r[-1])} for r in rows)
    assert stiff["train"] > 1.3 * right["train"]
    assert stiff["new"] > 1.3 * right["new"]
    assert free["train"] < right["train"] / 2
    assert free["new"] > 2 * right["new"]
    assert more_rows["new"] < 0.27  # the noise is 0.25
    assert penalized["new"] < 1.2 * right["new"]
