"""Each answer, for a person to read. `--json` has what is left out here."""

from collections.abc import Iterator
from typing import Any

from ridgebeam.cli.flags import in_flags
from ridgebeam.cli.terminal import figure, say, table, warn

Answer = dict[str, Any]
MOST_ROWS = 20
MOST_TERMS = 15
METRICS = {
    "rows": "rows",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "bias": "bias",
    "mdape_percent": "med. error",
    "within_10_percent": "in ±10%",
    "coverage": "coverage",
    "accuracy": "accuracy",
}
PERCENT = {"mdape_percent": 1, "within_10_percent": 100, "coverage": 100, "accuracy": 100}


def card(card: Answer) -> None:
    chosen = (
        ("method", "k") if card.get("k") else ("basis", "degree", "penalty", "lambda", "max_norm", "loss")
    )
    recipe = [f"{name} {figure(card[name])}" for name in chosen if card.get(name) is not None]
    say(f"{reference(card)} predicts {card['target']}, fitted on {_count(card['rows'], 'row')}.")
    say(", ".join(recipe + ["log target"] * (card["target_transform"] == "log")).capitalize() + ".")
    if update := card.get("update"):
        say(f"Added {_count(update['added'], 'row')} to version {card['parent']}.")
    unused: dict[str, list[str]] = {}
    for column in card["columns"]:
        if not column["used"] and column["name"] != card["target"]:
            unused.setdefault(column["reason"], []).append(column["name"])
    for reason, names in unused.items():
        say(f"Not used ({reason}): {', '.join(names[:MOST_TERMS])}{', ...' if names[MOST_TERMS:] else '.'}")
    _scores("scored on", [(part, card[part] | {"bias": None}) for part in ("train", "test") if card[part]])
    terms, effects = card["coefficients"], card.get("effects")
    if effects and (terms is None or len(terms) > MOST_TERMS):
        say()
        strongest = sorted(effects, key=lambda effect: -effect["importance"])[:MOST_TERMS]
        table(["column", "importance"], [(e["column"], f"{e['importance']:.1%}") for e in strongest])
        _rest(len(effects), MOST_TERMS, "column")
    elif terms is not None:
        say()
        rows = [(term["term"], term["value"]) for term in terms[:MOST_TERMS]]
        table(["term", "weight"], [("(intercept)", card["intercept"]), *rows])
        _rest(len(terms), MOST_TERMS, "term")
    if verdict := card.get("verdict"):
        say()
        say(in_flags(verdict["message"]))


def card_or_job(answer: Answer) -> None:
    (job if "job" in answer else card)(answer)


def predictions(answer: Answer) -> None:
    names = {"predictions": "prediction", "lower": "lower", "upper": "upper"}
    shown = {title: answer[key][:MOST_ROWS] for key, title in names.items() if answer.get(key) is not None}
    say(reference(answer))
    table(["id" if answer.get("ids") else "row", *shown], zip(_labels(answer), *shown.values(), strict=False))
    _rest(len(answer["predictions"]), MOST_ROWS, "row", "--output FILE")


def evaluation(answer: Answer) -> None:
    say(f"{reference(answer)} on {_count(answer['rows'], 'row')}.")
    scores = [(reference(answer), answer["metrics"] | {"rows": answer["rows"]})]
    if other := answer.get("comparison"):
        scores.append((reference(other), other["metrics"] | {"rows": answer["rows"]}))
    _scores("model", scores)
    if other:
        winner = {"model": reference(answer), "against": reference(other)}.get(other["better"])
        bounds = f"{figure(other['lower'])} to {figure(other['upper'])}"
        say()
        say(f"{winner} is better." if winner else "Neither is clearly better.")
        say(f"Difference in {other['metric']}: {figure(other['difference'])} (95% interval {bounds}).")
    if segments := answer.get("segments"):
        _scores("segment", [(s["value"], s["metrics"] | {"rows": s["rows"]}) for s in segments[:MOST_ROWS]])
        _rest(len(segments), MOST_ROWS, "segment")
    if study := answer["ratio_study"]:
        say()
        cod, prd, prb, median = (figure(study[name]) for name in ("cod", "prd", "prb", "median_ratio"))
        say(f"Ratio study: median {median}, COD {cod}, PRD {prd}, PRB {prb}.")


def explanation(answer: Answer) -> None:
    note = "Parts add up to the prediction" + "'s logarithm" * (answer["scale"] == "log")
    say(f"{reference(answer)}. {note}.")
    for label, row in zip(_labels(answer), answer["rows"][:5], strict=False):
        parts = sorted((row["contributions"] or {}).items(), key=lambda part: -abs(part[1]))
        if rest := parts[MOST_TERMS:]:
            parts[MOST_TERMS:] = [(f"({len(rest)} more)", sum(value for _, value in rest))]
        say()
        say(f"{'Id' if answer.get('ids') else 'Row'} {label}: {figure(row['prediction'])}")
        if parts:
            signed = [(name, figure(value, "+")) for name, value in parts]
            table(["column", "part"], [("(baseline)", answer["baseline"]), *signed])
    _rest(len(answer["rows"]), 5, "row")


def comparables(answer: Answer) -> None:
    say(reference(answer))
    for index, row in enumerate(answer["rows"][:5]):
        found = row["comparables"]
        say()
        rows = [(name, *(_cell(each["row"][name]) for each in found)) for name in found[0]["row"]]
        header = [f"like row {index}", *(f"#{rank + 1}" for rank in range(len(found)))]
        table(header, [("(distance)", *(each["distance"] for each in found)), *rows])
    _rest(len(answer["rows"]), 5, "row")


def models(answer: Answer) -> None:
    rows = [_summary(entry, [f"{a}={v}" for a, v in entry["aliases"].items()]) for entry in answer["models"]]
    _page(answer, "model", ["model", "aliases", "created (UTC)", "target", "rows", "test RMSE"], rows)


def versions(answer: Answer) -> None:
    rows = [_summary(entry, entry["aliases"]) for entry in answer["versions"]]
    _page(answer, "version", ["version", "aliases", "created (UTC)", "target", "rows", "test RMSE"], rows)


def jobs(answer: Answer) -> None:
    rows = [
        (job["job"], job["model"], _minute(job["created_at"]), job["status"], f"{job['progress']:.0%}")
        for job in answer["jobs"]
    ]
    _page(answer, "job", ["job", "model", "created (UTC)", "status", "done"], rows)


def job(answer: Answer) -> None:
    say(f"Job {answer['job']}: {answer.get('status', 'queued')}.")


def alias(answer: Answer) -> None:
    say(f"{answer['model']}@{answer['alias']} is now version {answer['version']}.")


def removed_alias(answer: Answer) -> None:
    say(f"Removed the alias {answer['model']}@{answer['alias']}. Version {answer['version']} is kept.")


def deleted(answer: Answer) -> None:
    say(f"Deleted {_count(len(answer['versions']), 'version')} of {answer['model']}.")


def warnings(answer: Answer) -> None:
    for notice in answer.get("warnings", []):
        rows, count = (notice.get("rows") or [])[:3], notice.get("count") or 0
        more = f" and {count - len(rows):,} more" * (count > len(rows))
        where = f" Row{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}{more}." if rows else ""
        warn(f"Warning: {in_flags(notice['message'])}{where}")
    skipped = answer.get("errors") or []
    for problem in skipped[:MOST_TERMS]:
        warn(f"Skipped: {in_flags(problem['detail'])}")
    _rest(len(skipped), MOST_TERMS, "skipped row")


def reference(answer: Answer) -> str:
    return f"{answer['model']}@{answer['version']}"


def _scores(title: str, scores: list[tuple[Any, Answer]]) -> None:
    def cell(score: Answer, name: str) -> Any:
        value = score.get(name)
        return f"{value * PERCENT[name]:.1f}%" if name in PERCENT and value is not None else value

    names = [name for name in METRICS if any(score.get(name) is not None for _, score in scores)]
    say()
    rows = [(label, *(cell(score, name) for name in names)) for label, score in scores]
    table([title, *(METRICS[name] for name in names)], rows)


def _labels(answer: Answer) -> Iterator[str]:
    return (str(label) for label in answer.get("ids") or range(MOST_ROWS))


def _cell(value: Any) -> Any:
    """A user's own number keeps its digits: a year has no comma, and a latitude is not rounded."""
    return f"{value:.12g}" if isinstance(value, float) else value


def _summary(entry: Answer, aliases: list[str]) -> tuple[Any, ...]:
    created, rmse = _minute(entry["created_at"]), (entry["test"] or {}).get("rmse")
    return reference(entry), ", ".join(aliases), created, entry["target"], entry["rows"], rmse


def _minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def _page(answer: Answer, noun: str, header: list[str], rows: list[Any]) -> None:
    if not rows:
        return say(f"No {noun}s.")
    table(header, rows, left=4)
    shown = answer["offset"] + len(rows)
    return _rest(answer["total"], shown, noun, f"--offset {shown}")


def _rest(total: int, shown: int, noun: str, flag: str = "--json") -> None:
    if total > shown:
        say(f"... and {_count(total - shown, f'more {noun}')}: use {flag}.")


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
