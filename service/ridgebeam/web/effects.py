"""What each column does to the estimate, from a card's effects or from a linear model's weights."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.schemas.card import Card, ColumnSummary


class Effect(NamedTuple):
    """The first two fields are a bar of the importance chart."""

    column: str
    importance: float
    type: str
    points: Sequence[tuple[float | str, float]] = ()
    step: tuple[str, float] | None = None  # of a linear model: a usual step in words, and what it does


def effects_of(card: Card) -> list[Effect]:
    """Most important first."""
    effects = _from_weights(card) if card.basis == "linear" and not card.effects else _from_effects(card)
    return sorted(effects, key=lambda effect: -effect.importance)


def changes(card: Card, effects: Sequence[Any]) -> Floats:
    """Effects in the target's units, or in percent under a log target."""
    values = np.array(effects, dtype=float)
    values[abs(values) < 1e-9 * np.fmax.reduce(abs(values), initial=0)] = 0  # rounding error
    return 100 * np.expm1(values.clip(max=100)) if card.target_transform == "log" else values


def _from_effects(card: Card) -> list[Effect]:
    """Where there is a map, its two coordinates count as one column."""
    types = {column.name: column.type for column in card.columns}
    coordinates = (card.surface.latitude, card.surface.longitude) if card.surface else ()
    effects = []
    for effect in card.effects or []:
        if effect.column not in coordinates:
            pairs = zip(effect.values, changes(card, effect.effects).tolist(), strict=True)
            points = [(value, change) for value, change in pairs if math.isfinite(change)]
            effects.append(Effect(effect.column, effect.importance, types[effect.column], points))
    if shares := [effect.importance for effect in card.effects or [] if effect.column in coordinates]:
        effects.append(Effect(f"location ({', '.join(coordinates)})", sum(shares), "place"))
    return effects


def _from_weights(card: Card) -> list[Effect]:
    """A column's importance is its share of the standard deviations of the columns' contributions."""
    weights = {each.term: each.value or 0.0 for each in card.coefficients or []}
    columns = [column for column in card.columns if column.shares or column.spread]
    steps = [(_level_step if column.shares else _number_step)(column, weights) for column in columns]
    total = sum(spread for spread, _, _ in steps)
    return [
        Effect(column.name, spread / total, column.type, step=(words, changes(card, [change]).item()))
        for column, (spread, words, change) in zip(columns, steps, strict=True)
        if spread
    ]


def _number_step(column: ColumnSummary, weights: dict[str, float]) -> tuple[float, str, float]:
    """The spread of the column's contributions, a step of about its own spread, and what that does."""
    spread, weight = column.spread or 0.0, weights.get(column.name, 0.0)
    size = float(f"{spread:.2g}")
    words = f"{size:,.10g} days later" if column.type == "date" else f"up by {size:,.10g}"
    return abs(weight) * spread, f"{column.name}: {words}", weight * size


def _level_step(column: ColumnSummary, weights: dict[str, float]) -> tuple[float, str, float]:
    """The same for a category: from its commonest level, to the one that moves the most rows furthest."""
    levels, known = [*(column.levels or []), "(missing)"], column.shares or []
    shares = np.array([*known, max(1 - sum(known), 0)])
    effects = np.array([weights.get(f"{column.name}={level}", 0.0) for level in levels])
    start = shares.argmax()
    effects -= effects[start]
    end = (shares * abs(effects)).argmax()
    spread = math.sqrt(shares @ (effects - shares @ effects) ** 2)
    return spread, f"{column.name}: from {levels[start]} to {levels[end]}", effects[end]
