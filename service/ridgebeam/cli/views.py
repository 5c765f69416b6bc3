"""Each answer, for a person to read. `--json` has what is left out here."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ridgebeam.cli.flags import in_flags
from ridgebeam.cli.terminal import figure, say, table, warn

Answer = dict[str, Any]
View = Callable[[Answer], None]
MOST_ROWS = 20  # of one table
MOST_TABLES = 5  # where each row of the input gets one
METRICS = {"rows": "rows", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "bias": "bias"}
METRICS |= {"mdape_percent": "med. error", "within_10_percent": "in ±10%"}
METRICS |= {"coverage": "coverage", "accuracy": "accuracy"}
PERCENT = {"mdape_percent": 1, "within_10_percent": 100, "coverage": 100, "accuracy": 100}


def sentence(template: str) -> View:
    return lambda answer: say(template.format_map(answer))


def card(card: Answer) -> None:
    chosen = (
        ["method", "k"] if card.get("k") else ["basis", "degree", "penalty", "lambda", "max_norm", "loss"]
    )
    recipe = [f"{name} {figure(card[name])}" for name in chosen if card.get(name) is not None]
    say(f"{reference(card)} predicts {card['target']}, fitted on {_count(card['rows'], 'row')}.")
    say(", ".join(recipe).capitalize() + (", log target." if card["target_transform"] == "log" else "."))
    unused: dict[str, list[str]] = {}
    for column in card["columns"]:
        if not column["used"] and column["name"] != card["target"]:
            unused.setdefault(column["reason"], []).append(column["name"])
    for reason, names in unused.items():
        say(f"Not used ({reason}): {_some(names, MOST_ROWS)}.")

    scores = {"train": card["train"], "test": card["test"]}
    if update := card.get("update"):
        say(f"Added {_count(update['added'], 'row')} to version {card['parent']}.")
        scores["new rows, before"] = update["parent_score"]
        if card["train"]["rows"] <= update["added"]:  # the old rows could not be scored
            scores["new rows, after"] = scores.pop("train")
    _scores("scored on", [(part, score | {"bias": None}) for part, score in scores.items() if score])

    terms, effects = card["coefficients"], card.get("effects")
    if effects and (terms is None or len(terms) >= MOST_ROWS):
        strongest = sorted(effects, key=lambda effect: -effect["importance"])
        _section(["column", "importance"], [(e["column"], f"{e['importance']:.1%}") for e in strongest])
    elif terms is not None:
        weights = [(term["term"], term["value"]) for term in terms]
        _section(["term", "weight"], [("(intercept)", card["intercept"]), *weights])
    if verdict := card.get("verdict"):
        say()
        say(in_flags(verdict["message"]))


def card_or_job(answer: Answer) -> None:
    if "job" in answer:
        say(f"Job {answer['job']}: queued.")
    else:
        card(answer)


def predictions(answer: Answer) -> None:
    names = {"predictions": "prediction", "lower": "lower", "upper": "upper"}
    shown = {title: answer[key] for key, title in names.items() if answer.get(key) is not None}
    say(reference(answer))
    table(["id" if answer.get("ids") else "row", *shown], zip(_labels(answer), *shown.values(), strict=False))
    _rest(len(answer["predictions"]), MOST_ROWS, "row", "--output FILE")


def evaluation(answer: Answer) -> None:
    rows, other = {"rows": answer["rows"]}, answer.get("comparison")
    say(f"{reference(answer)} on {_count(answer['rows'], 'row')}.")
    _scores("model", [(reference(each), each["metrics"] | rows) for each in (answer, other) if each])
    if other:
        winner = {"model": reference(answer), "against": reference(other)}.get(other["better"])
        bounds = f"{figure(other['lower'])} to {figure(other['upper'])}"
        say()
        say(f"{winner} is better." if winner else "Neither is clearly better.")
        say(f"Difference in {other['metric']}: {figure(other['difference'])} (95% interval {bounds}).")
    if segments := answer.get("segments"):
        _scores("segment", [(each["value"], each["metrics"] | {"rows": each["rows"]}) for each in segments])
    if study := answer["ratio_study"]:
        cod, prd, prb, median = (figure(study[name]) for name in ("cod", "prd", "prb", "median_ratio"))
        say()
        say(f"Ratio study: median {median}, COD {cod}, PRD {prd}, PRB {prb}.")


def explanation(answer: Answer) -> None:
    logged = answer["scale"] == "log"
    baseline = figure(math.exp(answer["baseline"]) if logged else answer["baseline"])
    say(f"{reference(answer)}: what each column does to a baseline of {baseline}.")
    for label, row in zip(_labels(answer), answer["rows"][:MOST_TABLES], strict=False):
        parts = sorted((row["contributions"] or {}).items(), key=lambda part: -abs(part[1]))
        if rest := parts[MOST_ROWS:]:
            parts[MOST_ROWS:] = [(f"({len(rest)} more)", sum(value for _, value in rest))]
        changes = [
            (name, f"{math.expm1(part):+.1%}" if logged else figure(part, "+")) for name, part in parts
        ]
        say()
        table([f"{'id' if answer.get('ids') else 'row'} {label}", figure(row["prediction"])], changes)
    _rest(len(answer["rows"]), MOST_TABLES, "row")


def comparables(answer: Answer) -> None:
    say(reference(answer))
    for index, row in enumerate(answer["rows"][:MOST_TABLES]):
        found = row["comparables"]
        rows = [(name, *(_cell(each["row"][name]) for each in found)) for name in found[0]["row"]]
        header = [f"like row {index}", *(f"#{rank + 1}" for rank in range(len(found)))]
        say()
        table(header, [("(distance)", *(each["distance"] for each in found)), *rows])
    _rest(len(answer["rows"]), MOST_TABLES, "row")


def models(answer: Answer) -> None:
    rows = [_summary(entry, [f"{a}={v}" for a, v in entry["aliases"].items()]) for entry in answer["models"]]
    _page(answer, ["model", "aliases", "created (UTC)", "target", "rows", "test RMSE"], rows)


def versions(answer: Answer) -> None:
    rows = [_summary(entry, entry["aliases"]) for entry in answer["versions"]]
    _page(answer, ["version", "aliases", "created (UTC)", "target", "rows", "test RMSE"], rows)


def jobs(answer: Answer) -> None:
    rows = [(j["job"], j["model"], _created(j), j["status"], f"{j['progress']:.0%}") for j in answer["jobs"]]
    _page(answer, ["job", "model", "created (UTC)", "status", "done"], rows)


def deleted(answer: Answer) -> None:
    say(f"Deleted {_count(len(answer['versions']), 'version')} of {answer['model']}.")


def warnings(answer: Answer) -> None:
    for notice in answer.get("warnings", []):
        rows = notice.get("rows") or []
        where = f" in row{'s' * (len(rows) > 1)} {_some(rows, 5)}" if rows else ""
        warn(f"Warning{where}: {in_flags(notice['message'])}")
    skipped = answer.get("errors") or []
    for problem in skipped[:MOST_ROWS]:
        warn(f"Skipped: {in_flags(problem['detail'], problem.get('column'))}")
    _rest(len(skipped), MOST_ROWS, "skipped row")


def reference(answer: Answer) -> str:
    return f"{answer['model']}@{answer['version']}"


def _scores(title: str, scores: list[tuple[Any, Answer]]) -> None:
    def cell(name: str, value: float | None) -> Any:
        return f"{value * PERCENT[name]:.1f}%" if name in PERCENT and value is not None else value

    names = [name for name in METRICS if any(score.get(name) is not None for _, score in scores)]
    rows = [(label, *(cell(name, score.get(name)) for name in names)) for label, score in scores]
    _section([title, *(METRICS[name] for name in names)], rows)


def _section(header: list[str], rows: Sequence[Sequence[Any]]) -> None:
    say()
    table(header, rows[:MOST_ROWS])
    _rest(len(rows), MOST_ROWS, header[0])


def _page(answer: Answer, header: list[str], rows: Sequence[Sequence[Any]]) -> None:
    if not rows:
        say(f"No {header[0]}s.")
        return
    table(header, rows, left=4)
    shown = answer["offset"] + len(rows)
    _rest(answer["total"], shown, header[0], f"--offset {shown}")


def _rest(total: int, shown: int, noun: str, flag: str = "--json") -> None:
    if total > shown:
        say(f"... and {_count(total - shown, f'more {noun}')}: use {flag}.")


def _some(items: Sequence[Any], most: int) -> str:
    return ", ".join(map(str, items[:most])) + (" and more" if items[most:] else "")


def _labels(answer: Answer) -> list[str]:
    return [str(label) for label in (answer.get("ids") or range(MOST_ROWS))[:MOST_ROWS]]


def _cell(value: Any) -> Any:
    """A user's own number keeps its digits: a year has no comma, and a latitude is not rounded."""
    return f"{value:.12g}" if isinstance(value, float) else value


def _summary(entry: Answer, aliases: list[str]) -> tuple[Any, ...]:
    rmse = (entry["test"] or {}).get("rmse")
    return reference(entry), ", ".join(aliases), _created(entry), entry["target"], entry["rows"], rmse


def _created(entry: Answer) -> str:
    return str(entry["created_at"])[:16].replace("T", " ")


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
