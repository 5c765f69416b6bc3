"""The report's plots, as inline SVG. Each function gives None where the card lacks what it shows.

No text of the user's reaches matplotlib, which would read `$` as mathematics and lacks most scripts'
glyphs. The template writes names in the captions and legends.
"""

import io
import re
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from ridgebeam.core.arrays import Floats
from ridgebeam.schemas.card import Candidate, Card, LearningPoint
from ridgebeam.web.effects import changes

TEAL, RUST, GREY = "#0f6b6b", "#b4531f", "#7b858b"
PALETTE = [TEAL, RUST, "#3f5fb0", "#9a3f8f", "#6b8e23", "#c9a020", "#3aa6c9", "#444c52"]
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ridgebeam",
    "font.size": 8.5,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebec",
    "legend.frameon": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_STYLE_LOCK = threading.Lock()  # matplotlib keeps its style in one global


def _tick(value: float, _position: float = 0) -> str:
    """As short as a label can be: 2500, 25k, 2.5M, 1e−5."""
    units = [(1e12, 1, ""), (1e9, 1e9, "bn"), (1e6, 1e6, "M"), (1e4, 1e3, "k"), (0, 1, "")]
    size, unit = next((size, unit) for start, size, unit in units if abs(value) >= start)
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value / size + 0:g}{unit}").replace("-", "−")


def _svg(draw: Callable[[Axes], object], x: str, y: str, width: float = 4.2, height: float = 2.8) -> str:
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE):
        figure = Figure((width, height))
        # Fixed margins: a layout engine would draw everything twice.
        left, bottom = (0.7 if y else 0.55) / width, (0.45 if x else 0.25) / height
        axes = figure.add_axes((left, bottom, 0.95 - left, 0.97 - bottom), xlabel=x, ylabel=y)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(6 if x else 5, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_tick)
        draw(axes)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = text.getvalue()
    # The groups' ids would repeat from plot to plot.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _floats(values: Sequence[Any]) -> Floats:
    return np.array(values, dtype=float)


def _log_if_wide(axes: Axes, side: Literal["x", "y"], values: Floats, ratio: float = 20) -> None:
    positive = values[values > 0]
    if positive.size and positive.min() < positive.max() / ratio:
        scale = {"value": "symlog", "linthresh": positive.min()} if (values <= 0).any() else {"value": "log"}
        getattr(axes, f"set_{side}scale")(**scale)
        axis = getattr(axes, f"{side}axis")
        axis.get_major_locator().set_params(numticks=6)
        axis.set(major_formatter=_tick, minor_locator=NullLocator())


def _errors(
    card: Card, label: str, points: Sequence[Candidate | LearningPoint], field: str, chosen: float | None
) -> str | None:
    """Validation and training error against one field of `points`."""
    points = [point for point in points if getattr(point, field) is not None and point.score is not None]
    points.sort(key=lambda point: getattr(point, field))
    x, score, train, se = (
        _floats([getattr(point, name, None) for point in points])
        for name in (field, "score", "train_score", "se")
    )
    if len(set(x)) < 2:
        return None

    def draw(axes: Axes) -> None:
        if field in ("degree", "k"):
            axes.xaxis.set_major_locator(MaxNLocator(9, integer=True))
        else:
            _log_if_wide(axes, "x", x)
        _log_if_wide(axes, "y", score, ratio=100)
        marker = "." if len(x) < 15 else ""
        axes.plot(x, score, color=TEAL, marker=marker, label="Validation")
        if np.isfinite(train).any():
            axes.plot(x, train, color=GREY, marker=marker, linestyle="--", linewidth=1, label="Training")
        if axes.get_yscale() != "linear":  # an exact fit's rounding error would stretch the scale
            axes.set_ylim(bottom=max(axes.get_ylim()[0], score.min() / 100))
        axes.fill_between(x, score - se, score + se, color=TEAL, alpha=0.15, linewidth=0)
        if chosen is not None:
            axes.axvline(chosen, color=RUST, linewidth=1, label="Chosen")
        axes.set_position((0.167, 0.16, 0.783, 0.75))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=3, columnspacing=1)

    loss = "Error rate" if card.train.accuracy is not None else f"Mean {card.loss or 'squared'} loss"
    return _svg(draw, label, loss + (" (of logs)" if card.target_transform == "log" else ""))


def validation(card: Card) -> str | None:
    if card.cv is None:
        return None
    chosen = card.cv.curve[card.cv.chosen]
    curve = [point for point in card.cv.curve if point.degree == chosen.degree]
    labels = {"k": "Neighbours", "max_norm": "Bound on the weights", "lambda_": "Penalty λ"}
    field = next((field for field in labels if getattr(chosen, field) is not None), "lambda_")
    return _errors(card, labels[field], curve, field, getattr(chosen, field))


def degrees(card: Card) -> str | None:
    scored = [point for point in card.cv.curve if point.score is not None] if card.cv else []
    worst_first = sorted(scored, key=lambda point: -(point.score or 0))
    best = {point.degree: point for point in worst_first}
    return _errors(card, "Degree", list(best.values()), "degree", card.degree)


def learning(card: Card) -> str | None:
    return _errors(card, "Training rows", card.learning_curve or [], "rows", None)


def weight_paths(card: Card) -> str | None:
    if (path := card.path) is None or len(path.lambdas) < 2 or not path.terms:
        return None

    def draw(axes: Axes) -> None:
        _log_if_wide(axes, "x", _floats(path.lambdas))
        for weights, color in zip(path.weights, PALETTE, strict=False):
            axes.plot(path.lambdas, _floats(weights), color=color, linewidth=1.2)
        if card.lambda_ is not None:
            axes.axvline(card.lambda_, color=GREY, linewidth=1)

    return _svg(draw, "Penalty λ", "Weight")


def predicted_against_actual(card: Card) -> str | None:
    if card.residuals is None or not card.residuals.bands:
        return None
    bands = card.residuals.bands
    x, low, median, high = _floats([(band.predicted, band.low, band.median, band.high) for band in bands]).T

    def draw(axes: Axes) -> None:
        axes.plot(x, x, color=GREY, linestyle="--", linewidth=1, label="Exact")
        axes.vlines(x, low, high, color=TEAL, alpha=0.3, linewidth=5, label="Middle 80%")
        axes.plot(x, median, "o", color=TEAL, markersize=3.5, label="Median")
        axes.legend(loc="upper left")

    return _svg(draw, "Estimate", "Actual")


def residuals(card: Card) -> str | None:
    if (found := card.residuals) is None or not found.counts:
        return None

    def draw(axes: Axes) -> None:
        axes.stairs(found.counts, found.edges, fill=True, color=TEAL, alpha=0.75)
        axes.axvline(0, color=RUST, linewidth=1)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))

    return _svg(draw, "Actual less estimate", "Rows")


def curve(card: Card, points: Sequence[tuple[float | str, float]], small: bool) -> str:
    """The effect of a number, or of a date, which the card gives as ISO text."""
    values, y = zip(*points, strict=True)
    days = [datetime.fromisoformat(value).date() for value in values if isinstance(value, str)]
    x = [day.toordinal() for day in days] or values

    def draw(axes: Axes) -> None:
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.plot(x, y, color=TEAL, marker="." if len(x) < 10 else "")
        if days:
            shown = [days[len(days) // 6], days[-1 - len(days) // 6]]
            axes.set_xticks([day.toordinal() for day in shown], [day.isoformat() for day in shown])
        if card.target_transform == "log":
            axes.yaxis.set_major_formatter(lambda value, _: f"{_tick(value)}%")

    return _svg(draw, "", "", 2.8, 1.8) if small else _svg(draw, "", "")


def surface(card: Card) -> str | None:
    if (place := card.surface) is None or not np.isfinite(effects := _floats(place.effects)).any():
        return None
    reach = float(np.nanmax(abs(effects))) or 1.0

    def draw(axes: Axes) -> None:
        axes.set_position((0.12, 0.09, 0.84, 0.88))
        # A degree of longitude shrinks away from the equator.
        axes.set_aspect(1 / max(np.cos(np.radians(np.mean(place.latitudes))), 0.1))
        grid = place.longitudes, place.latitudes, effects
        mesh = axes.pcolormesh(*grid, cmap="BrBG", vmin=-reach, vmax=reach, rasterized=True)
        axes.set_facecolor("#dfe3e6")
        axes.grid(False)
        scale = axes.figure.colorbar(mesh, shrink=0.6, format=FuncFormatter(_tick))
        if card.target_transform == "log":
            ticks = np.linspace(-reach, reach, 5).tolist()
            scale.set_ticks(ticks, labels=[f"{_tick(change.round())}%" for change in changes(card, ticks)])

    return _svg(draw, "Longitude", "Latitude", 7, 5)
