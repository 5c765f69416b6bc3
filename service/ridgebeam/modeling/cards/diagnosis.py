"""How well a fit did, in summaries that hold no row, and what to try next."""

from itertools import pairwise
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.metrics import metrics

_BANDS, _ROWS_IN_BAND, _BINS, _ROWS = 20, 4, 30, 20_000
_GOOD = {"fit": "good", "message": "Its errors show no sign of under- or overfitting."}
_SIMPLER = {"knn": "a larger k", "auto": "fewer columns", "plain": "a larger λ or a lower degree"}
_FREER = {
    "knn": "a smaller k, or columns that say more",
    "auto": "columns that say more",
    "plain": "a higher degree, basis=auto or a smaller λ, or columns that say more",
}


def score_rows(
    truth: Floats, predicted: Floats, weights: Floats | None, labels: bool = False
) -> dict[str, Any]:
    if labels:
        counted = weights is None or weights.any()
        return {"accuracy": float(np.average(truth == predicted, weights=weights)) if counted else None}
    return metrics(truth, predicted, weights)


def residual_summary(truth: Floats, predicted: Floats, source: str) -> dict[str, Any] | None:
    step = len(truth) // _ROWS + 1
    truth, predicted = truth[::step], predicted[::step]
    if not (count := min(_BANDS, len(truth) // _ROWS_IN_BAND)):
        return None
    size = len(truth) // count
    banded = predicted.argsort()[np.arange(count * size) * len(truth) // (count * size)].reshape(count, size)
    ordered = np.sort(truth[banded])
    between = ordered[:, 1:] / 2 + ordered[:, :-1] / 2  # so that no figure is one row's own
    spread = between[:, [size // 10, size // 2 - 1, size - 2 - size // 10]].tolist()
    means = (predicted[banded].sum(axis=1) / size).tolist()
    bands = [
        {"rows": size, "predicted": mean, "low": low, "median": median, "high": high}
        for mean, (low, median, high) in zip(means, spread, strict=True)
    ]
    residuals = np.sort(truth - predicted)
    low, high = residuals[len(truth) // 200], residuals[-1 - len(truth) // 200]
    edges = low + (high - low) * np.arange(min(_BINS, 2 * count) + 1) / min(_BINS, 2 * count)
    below = [0, *residuals.searchsorted(edges[1:-1]).tolist(), len(truth)]
    counts = [end - start for start, end in pairwise(below)]
    return {"source": source, "bands": bands, "edges": edges.tolist(), "counts": counts}


def verdict(card: dict[str, Any], target: Floats, outputs: Floats) -> dict[str, str]:
    """From the chosen candidate's scores, and the training rows' outputs on the fitted scale."""
    chosen = card["cv"] and card["cv"]["curve"][card["cv"]["chosen"]]
    if not chosen or chosen["score"] is None or chosen["train_score"] is None:
        return {"fit": "unknown", "message": "There are too few rows to validate the model. Add more."}
    score, train, rows = chosen["score"], chosen["train_score"], card["rows"]
    kind = "knn" if card["method"] == "knn" else "auto" if card["basis"] == "auto" else "plain"
    squared = card["loss"] in ("squared", "huber", None)
    centred = target - target.sum() / len(target)
    variance = float(centred @ centred) / len(target)
    if squared and score <= 1e-12 * variance:
        return dict(_GOOD)

    # Few rows leave a gap by themselves, so there it must be wide, or cost much of the variance.
    ratio, usual = (score / train if train else np.inf) ** (1 if squared else 2), 2 if kind == "plain" else 3
    costly = squared and ratio > usual + 30 / rows and score - train > variance / 2
    wide = ratio > usual + 200 / rows and kind != "auto"  # whose λs already weigh that gap
    if wide or costly:
        fault = "The model does much better on its training rows than on others"
        return {"fit": "overfitting", "message": f"{fault}. Try more rows, or {_SIMPLER[kind]}."}

    explained, pattern = (1.0, False) if "accuracy" in card["train"] else _structure(target, outputs)
    if card["loss"] != "quantile" and (pattern or explained < (0.2 if kind == "auto" else 0.3 + 4 / rows)):
        little = f"It explains only {max(explained, 0):.0%} of the variation"
        fault = "Its errors follow a pattern" if pattern else little
        return {"fit": "underfitting", "message": f"{fault}, even on its training rows. Try {_FREER[kind]}."}
    return dict(_GOOD)


def _structure(target: Floats, outputs: Floats) -> tuple[float, bool]:
    """The share of variance explained, and whether the residuals still bend with the prediction."""
    step = len(target) // 2000 + 1
    target, outputs = target[::step], outputs[::step]
    residuals, centred = target - outputs, target - target.sum() / len(target)
    left, total = float(residuals @ residuals), float(centred @ centred)
    count = min(8, len(target) // 3)
    if not (left and total and count > 1):
        return 1.0, False
    bands = np.add.reduceat(residuals[outputs.argsort()], np.arange(count) * len(target) // count)
    share = float(bands @ bands) * count / len(target) / left
    by_chance = count / len(target)
    return 1 - left / total, share > max(0.15, 1.9 * by_chance)
