"""A tour of under- and overfitting on a noisy sine, and of two cures: more rows, and a penalty.

Run it with `python examples/tour.py`. The noise is 0.25, so no model's error on new rows can be much less.
"""

import numpy as np

import ridgebeam

rng = np.random.default_rng(0)


def noisy_sine(rows):
    x = np.linspace(0, 1, rows)
    return {"x": x, "y": np.sin(2 * np.pi * x) + rng.normal(0, 0.25, rows)}


few, many, new = noisy_sine(25), noisy_sine(500), noisy_sine(5000)


def show(title, table, **options):
    model = ridgebeam.fit(table, target="y", test_size=0, **options)
    trained, fresh = (model.evaluate(rows)["metrics"]["rmse"] for rows in (table, new))
    rows, degree, strength = model.card["rows"], model.card["degree"], model.card["lambda"] or 0
    print(f"{title:<32}{rows:>5}{degree:>8}{strength:>10.2g}{trained:>12.2f}{fresh:>12.2f}")


print(f"{'':<32}{'rows':>5}{'degree':>8}{'λ':>10}{'train RMSE':>12}{'new RMSE':>12}")
show("Too stiff: it underfits", few, degree=1, penalty="none")
show("About right", few, degree=3, penalty="none")
show("Too free: it learns the noise", few, degree=20, penalty="none")
show("Cured by more rows", many, degree=20, penalty="none")
show("Cured by a cross-validated λ", few, degree=20)
