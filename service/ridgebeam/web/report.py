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


def render_report(card: Mapping[str, Any]) -> str:
    model = Card.model_validate(card)
    types = {column.name: column.type for column in model.columns}
    effects = []
    for effect in sorted(model.effects or [], key=lambda effect: -effect.importance):
        changes = plots.changes(model, effect.effects).tolist()
        points = [point for point in zip(effect.values, changes, strict=True) if math.isfinite(point[1])]
        effects.append({"type": types.get(effect.column), "points": points, **dict(effect)})
    return _TEMPLATES.get_template("report.html").render(card=model, effects=effects, plots=plots)
