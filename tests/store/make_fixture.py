"""Write the store that every later release must open: python -m tests.store.make_fixture

Once a release has shipped with it, leave it as it is: a new format gets a fixture of its own.
"""

import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from ridgebeam.modeling.model import Trained
from ridgebeam.schemas.options import PredictOptions
from ridgebeam.settings import Settings
from ridgebeam.store.store import Store
from ridgebeam.tables.opening import open_table
from tests.backends import run_here

FIXTURE = Path(__file__).with_name("fixture")
PLAIN = {"features": ["sqft", "beds", "area"], "basis": "linear"}
KINDS = {
    "auto": {},
    "linear": PLAIN | {"features": ["sqft", "beds", "area", "sold"], "keep_rows": True},
    "polynomial": {"features": ["sqft", "beds"], "degree": 2, "penalty": "none", "target_transform": "log"},
    "spline": PLAIN | {"basis": "spline"},
    "custom": {"terms": ["ln(sqft)", "sqft*beds"]},
    "lasso": PLAIN | {"penalty": "lasso"},
    "quantile": PLAIN | {"loss": "quantile", "quantile": 0.8},
    "knn": {"features": ["sqft", "beds", "area"], "method": "knn"},
    "labels": {"features": ["sqft", "beds"], "method": "knn", "target": "area"},
}


def houses(rows, seed):
    """Made-up sales, with a curve, a hot spot, dates and missing cells."""
    random = np.random.default_rng(seed)
    lines = ["sqft,beds,baths,area,sold,latitude,longitude,price"]
    for _ in range(rows):
        sqft, beds, area = (
            random.integers(500, 3000),
            random.integers(1, 6),
            random.choice(["North", "South"]),
        )
        north, east, day = random.random(), random.random(), random.integers(700)
        place = np.exp(-((north - 0.5) ** 2 + (east - 0.5) ** 2) / 0.05)
        level = 0.4 * np.sin(sqft / 400) + 0.05 * beds + 0.2 * (area == "North") + 0.6 * place + day / 5000
        price, sold = 2e5 * np.exp(level + random.normal(0, 0.03)), date(2020, 1, 1) + timedelta(int(day))
        baths = random.choice(["1", "1.5", "2", ""])
        lines.append(f"{sqft},{beds},{baths},{area},{sold},{41 + north:.4f},{east - 96:.4f},{price:.0f}")
    return "\n".join(lines)


def predictions(store, reference, rows):
    model = store.model(reference)
    options = PredictOptions.parse({"interval": None if model.card["target"] == "area" else 0.8})
    answer = model.predict(open_table(rows.encode(), {}, store.settings), options).answer()
    return {
        key: list(answer[key]) for key in ("predictions", "lower", "upper") if answer.get(key) is not None
    }


def main():
    shutil.rmtree(FIXTURE, ignore_errors=True)
    with Store(Settings(store=FIXTURE, database_url=None, artifact_url=None)) as store:
        for name, options in KINDS.items():
            run_here(store, "fit", houses(300, 0).encode(), {"model": name, "target": "price"} | options)
        # The moments of auto's many terms are too large to commit, and the spline's have the same form.
        store.add("auto", Trained(store.model("auto"), None))
        store.delete("auto@1")
        store.catalog.set_alias("spline", "production", 1)
        run_here(store, "update", houses(50, 1).encode(), {"model": "spline"})
        rows = houses(5, 2)
        expected = {reference: predictions(store, reference, rows) for reference in [*KINDS, "spline@2"]}
    shutil.rmtree(FIXTURE / "locks")
    (FIXTURE / "expected.json").write_text(json.dumps({"rows": rows, "answers": expected}, indent=1) + "\n")


if __name__ == "__main__":
    main()
