"""A model card as one self-contained HTML file."""

import math
from collections.abc import Mapping
from typing import Any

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


def _effects(card: Card) -> list[dict[str, Any]]:
    """Most important first. Where there is a map, its two coordinates count as one column."""
    types = {column.name: column.type for column in card.columns}
    coordinates = (card.surface.latitude, card.surface.longitude) if card.surface else ()
    effects: list[dict[str, Any]] = []
    for effect in card.effects or []:
        if effect.column not in coordinates:
            pairs = zip(effect.values, plots.changes(card, effect.effects).tolist(), strict=True)
            points = [(value, change) for value, change in pairs if math.isfinite(change)]
            effects.append({**dict(effect), "type": types[effect.column], "points": points})
    if shares := [effect.importance for effect in card.effects or [] if effect.column in coordinates]:
        name = f"location ({', '.join(coordinates)})"
        effects.append({"column": name, "importance": sum(shares), "points": []})
    return sorted(effects, key=lambda effect: -effect["importance"])


def render_report(card: Mapping[str, Any]) -> str:
    checked = Card.model_validate(card)
    template = _TEMPLATES.get_template("report.html")
    return template.render(card=checked, effects=_effects(checked), plots=plots)
