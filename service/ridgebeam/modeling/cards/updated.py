"""The card of an updated model: its parent's, with what the added rows have changed."""

from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.features.inputs import InputSpace
from ridgebeam.modeling.cards.fields import level_shares, score_of
from ridgebeam.modeling.figures import finite
from ridgebeam.modeling.fitted import Fitted
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.model import Model
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.card import Metrics
from ridgebeam.schemas.options import FitOptions

_AGED_GROWTH, _AGED_STRAYS, _AGED_ERROR, _ROWS_TO_JUDGE = 2.0, 0.1, 1.5, 30


def heading_of_update(parent: dict[str, Any], posted: int, new: int, notices: list[Notice]) -> dict[str, Any]:
    """The fields that change even where no row is new."""
    notices = [*notices, *(own for own in parent["warnings"] if own["code"] == "possible_leak")]
    if skipped := posted - new:
        notices.append(notice("already_learned", "Rows learned before were skipped.", count=skipped))
    return {
        "parent": parent["version"],
        "version": 0,
        "rows": parent["rows"] + new,
        "update": {"added": 0, "skipped": skipped, "parent_score": None},
        "warnings": notices,
    }


def describe_update(
    card: dict[str, Any],
    old: Model,
    new: Model,
    memory: Memory,
    fitted: Fitted,
    rows: Sample,
    outputs: Floats,
) -> dict[str, Any]:
    """`rows` are the added ones, and `outputs` the new rule's for them."""
    parts, rule = fitted.moments, fitted.final
    assert parts is not None and isinstance(rule, Linear) and isinstance(fitted.trial, Linear)
    columns = _grown_columns(card["columns"], new.space, rows, old.card["rows"] / card["rows"])
    card = card | fitted.card | {"basis": card["basis"], "columns": columns}
    card |= dict.fromkeys(["residuals", "ratio_study", "verdict"])
    if memory.probe:
        card |= memory.probe.describe(rule, new.space)
    if len(rows.target):
        before = old.in_target_units(old.rule.predict(rows.inputs), "mean")
        card["update"]["parent_score"] = score_of(rows, before, "The added rows, before they were learned.")

    # Of rows that are gone, only squared errors on the fitted scale can be had, and only by part.
    if not new.log and len(parts.rows) > 1:
        card["train"] = _score(parts.merged(), rule, "The training rows, old and added.")
        card["test"] = _score(parts[-1], fitted.trial, "Rows held out, old and added.")
    elif len(rows.target):
        card["train"] = score_of(rows, new.in_target_units(outputs, "mean"), "The added rows.")
        card["test"] = None

    card["warnings"] += fitted.notices
    if signs := "; ".join(_signs_of_age(card, old, memory, rows)):
        card["warnings"].append(notice("feature_map_aged", f"A full fit would renew the model: {signs}."))
    return card


def _score(moments: Moments, rule: Linear, covers: str) -> dict[str, Any] | None:
    if not moments.weight:
        return None
    mse = moments.mean_squared_errors(np.array([rule.intercept]), rule.weights[:, None])[0]
    figures = {
        "mse": finite(mse),
        "rmse": finite(np.sqrt(mse)),
        "r2": finite(1 - mse * moments.weight / moments.products[-1, -1]),
        "bias": finite(rule.intercept + moments.means[:-1] @ rule.weights - moments.means[-1]),
    }
    return {"rows": int(moments.rows), **dict.fromkeys(Metrics.model_fields), **figures, "covers": covers}


def _grown_columns(
    summaries: list[dict[str, Any]], space: InputSpace, added: Sample, old_share: float
) -> list[dict[str, Any]]:
    before, changed = {own["name"]: own.get("shares", []) for own in summaries}, dict[str, Any]()
    for at, column in enumerate(space.columns):
        if column.levels:
            shares = (1 - old_share) * level_shares(added, at)
            shares[: len(before[column.name])] += old_share * np.array(before[column.name])
            changed[column.name] = {"levels": list(column.levels), "shares": shares.tolist()}
    if space.sale_date is not None:
        date = space.columns[space.sale_date]
        changed[date.name] = {"typical": date.show(space.fill_values[space.sale_date])}
    return [summary | changed.get(summary["name"], {}) for summary in summaries]


def _signs_of_age(card: dict[str, Any], old: Model, memory: Memory, rows: Sample) -> list[str]:
    """A map of curves is laid out for the rows it was made on. Any map can be outgrown."""
    signs = []
    if FitOptions.parse(card["options"]).feature_map in ("auto", "spline"):
        if card["rows"] >= _AGED_GROWTH * memory.designed_rows:
            signs.append(f"it was chosen for {memory.designed_rows:,} rows, and now has {card['rows']:,}")
        low, high = memory.designed_range
        strays = (rows.inputs.values < low) | (rows.inputs.values > high)
        strays[:, old.space.categories] = False  # a new level gets a term of its own
        if strays.any(axis=1).sum() > _AGED_STRAYS * len(strays):
            name = rows.columns[int(strays.sum(axis=0).argmax())].name
            signs.append(f"many added rows lie far outside the range of {name!r} that it was chosen for")
    before, test = card["update"]["parent_score"], old.card["test"]
    judged = before and test and before["rows"] >= _ROWS_TO_JUDGE
    if judged and (before["rmse"] or 0) > _AGED_ERROR * (test["rmse"] or np.inf):
        signs.append("the parent's error on the added rows was much higher than on its test rows")
    return signs
