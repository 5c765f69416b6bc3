"""A model card as one self-contained HTML file."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jinja2

from ridgebeam.schemas.card import Card
from ridgebeam.web import plots


def number(value: float | str | None, digits: int = 3, sign: str = "", comma: str = ",") -> str:
    """`digits` significant digits, but a whole part is never rounded: 0.0123, 214,507."""
    if value is None or isinstance(value, str):
        return "–" if value is None else value
    precision = ".0f" if 10 ** (digits - 1) <= abs(value) < 1e15 else f".{digits}g"
    return f"{value:{sign}{comma}{precision}}".replace("-", "−") if value else "0"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{number(round(100 * share, 1))}%"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ridgebeam.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters.update(number=number, percent=percent)
_TEMPLATES.globals.update(percent=percent, plots=plots)


class Effect(NamedTuple):
    """The first two fields are a bar of the importance chart."""

    column: str
    importance: float
    type: str
    points: list[tuple[float | str, float]]


def _effects(card: Card) -> list[Effect]:
    """Most important first. Where there is a map, its two coordinates count as one column."""
    types = {column.name: column.type for column in card.columns}
    coordinates = (card.surface.latitude, card.surface.longitude) if card.surface else ()
    effects = []
    for effect in card.effects or []:
        if effect.column not in coordinates:
            pairs = zip(effect.values, plots.changes(card, effect.effects).tolist(), strict=True)
            points = [(value, change) for value, change in pairs if math.isfinite(change)]
            effects.append(Effect(effect.column, effect.importance, types[effect.column], points))
    if shares := [effect.importance for effect in card.effects or [] if effect.column in coordinates]:
        effects.append(Effect(f"location ({', '.join(coordinates)})", sum(shares), "place", []))
    return sorted(effects, key=lambda effect: -effect.importance)


def _steps(card: Card) -> list[tuple[str, float]]:
    """A linear model's card has weights in place of effects. This gives what a step in a column does."""
    if card.basis != "linear" or card.effects:
        return []
    weights = {each.term: each.value or 0.0 for each in card.coefficients or []}
    steps = {}
    for column in card.columns:
        if column.used and column.levels:
            levels = {level: weights.get(f"{column.name}={level}", 0.0) for level in column.levels}
            low, high = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
            steps[f"{column.name}: from {low} to {high}"] = levels[high] - levels[low]
        elif column.spread and column.name in weights:
            size = float(f"{column.spread:.2g}")
            words = f"{number(size)} days later" if column.type == "date" else f"up by {number(size)}"
            steps[f"{column.name}: {words}"] = size * weights[column.name]
    largest = sorted((step for step in steps if steps[step]), key=lambda step: -abs(steps[step]))[:12]
    return list(zip(largest, plots.changes(card, [steps[step] for step in largest]).tolist(), strict=True))


def render_report(card: Mapping[str, Any]) -> str:
    checked = Card.model_validate(card)
    template = _TEMPLATES.get_template("report.html")
    return template.render(card=checked, effects=_effects(checked), steps=_steps(checked))
