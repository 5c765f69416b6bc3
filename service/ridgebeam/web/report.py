"""A model card as one self-contained HTML file."""

from collections.abc import Mapping
from typing import Any

import jinja2

from ridgebeam.schemas.card import Card
from ridgebeam.web import plots
from ridgebeam.web.effects import effects_of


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


def render_report(card: Mapping[str, Any]) -> str:
    checked = Card.model_validate(card)
    return _TEMPLATES.get_template("report.html").render(card=checked, effects=effects_of(checked))
