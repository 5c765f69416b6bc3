"""Adding rows to a model without its old ones: their moments are merged in, and λ is chosen again."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Hashes
from ridgebeam.core.moments import Moments
from ridgebeam.core.sketch import Sketch, posted_again
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import MISSING
from ridgebeam.features.inputs import InputSpace
from ridgebeam.features.levels import Levels
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.fitting import conclude, gather_whole
from ridgebeam.modeling.auto.parts import MOST_LEVELS
from ridgebeam.modeling.cards.fields import score_from_moments, score_of
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.memory import Links, Memory
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.plain.fitting import fit_plain
from ridgebeam.modeling.plain.search import Plan, Problem
from ridgebeam.modeling.rows.dataset import Dataset, require_rows
from ridgebeam.modeling.rows.roles import Roles
from ridgebeam.modeling.rows.scan import Scan, Stream, batches
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions, UpdateOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.column import Column
from ridgebeam.tables.learning import Mapper, extend_columns, learn_columns
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table, name_key

_AGED_GROWTH, _AGED_STRAYS, _AGED_ERROR = 2.0, 0.1, 1.5


@np.errstate(all="ignore")
def update(
    parent: Trained,
    table: Table,
    options: UpdateOptions,
    limits: Limits,
    progress: Progress | None = None,
    mapper: Mapper = map,
) -> Trained:
    progress = progress or (lambda share, stage: None)
    old, memory = parent
    if memory is None or not isinstance(old.rule, Linear):
        raise InvalidInput("cannot_update", f"{_why_not(old.card)} Fit it again on all the rows.")
    progress(0.05, "reading")
    _require_still_constant(table, memory.constants)
    roles = _roles_for(table, memory.intake.roles, options, mapper)
    dataset, checksum, skipped, links = _new_rows(table, roles, memory, mapper)
    if old.kept:
        dataset.require_held("A model that keeps its rows")
    space, treatment = dataset.intake.space, memory.treatment
    rows = treatment.kept(dataset.sample)

    progress(0.3, "fitting")
    if memory.penalty is None:
        features, moments = _with_new_levels(old.rule.features, memory.moments, space)
        added = dataset.gather(features, treatment)
        fitted = _refit(old, features, moments + added, space)
    else:
        features, moments = _with_new_levels(old.rule.features, memory.moments, space, MOST_LEVELS)
        added = gather_whole(dataset, features, treatment)
        penalty = memory.penalty.with_new_levels(old.rule.features, features)
        fitted = conclude(features, moments[0] + added, penalty)
    assert fitted.moments is not None and isinstance(fitted.final, Linear)
    progress(0.9, "scoring")

    outputs, count = fitted.final.predict(rows.inputs), int(added.rows.sum())
    share = count / max(len(rows.target), 1)  # of a table in batches, only a sample is at hand
    target_total, factor = memory.target_total + share * rows.total(rows.target), old.log_mean_factor
    if old.log:  # the old rows are gone, so their moments tell how the sum of their predictions has moved
        moved = _log_mean(moments, fitted.final) - _log_mean(memory.moments, old.rule)
        predicted_total = memory.target_total * np.exp(moved - factor) + share * rows.total(np.exp(outputs))
        factor = float(np.log(target_total / predicted_total))
    hashes = np.concatenate([memory.hashes, np.sort(np.concatenate(dataset.scan.hashes))])
    hashes.sort(kind="stable")  # which merges two sorted runs in one pass
    kept = old.kept and old.kept.joined(KeptRows.of(rows, table, list(old.kept.notes)))
    model = replace(
        old, space=space, rule=fitted.final, log_mean_factor=factor, sketch=Sketch.of(hashes), kept=kept
    )

    before = score_of(
        rows,
        old.in_target_units(old.rule.predict(rows.inputs), "mean"),
        "The added rows, before they were learned.",
    )
    card = old.card | fitted.card | {"basis": old.card["basis"], "parent": old.card["version"], "version": 0}
    card |= {
        "rows": old.card["rows"] + dataset.scan.size,
        "residuals": None,
        "ratio_study": None,
        "verdict": None,
    }
    card["update"] = {
        "added": count,
        "skipped": skipped,
        "parent_score": before if len(rows.target) else None,
    }
    card["columns"] = _with_levels(old.card["columns"], space)
    card |= _scores(model, fitted, rows, outputs) | (
        memory.probe.describe(fitted.final, space) if memory.probe else {}
    )
    card["warnings"] = [
        *table.warnings,
        *dataset.scan.notices,
        *(
            [
                notice(
                    "already_learned", "Rows that the model had already learned were skipped.", count=skipped
                )
            ]
            if skipped
            else []
        ),
        *treatment.notices(dataset.sample, dataset.stream is not None),
        *fitted.notices,
        *_age_notices(old, memory, card, rows),
    ]
    memory = replace(
        memory,
        intake=replace(dataset.intake, roles=replace(memory.intake.roles, features=roles.features)),
        moments=fitted.moments,
        penalty=fitted.penalty,
        hashes=hashes,
        checksums=sorted({*memory.checksums, checksum}),
        links=links,
        target_total=target_total,
    )
    return Trained(replace(model, card=card), memory)


def _log_mean(parts: Moments, rule: Linear) -> float:
    """The logarithm of the mean of exp(output) over some rows, were the outputs normal."""
    rows, weights = parts.merged(), rule.weights
    variance = weights @ rows.products[:-1, :-1] @ weights / rows.weight
    return float(rule.intercept + rows.means[:-1] @ weights + variance / 2)


def _why_not(card: dict[str, Any]) -> str:
    if card["method"] == "knn":
        return "A knn model's scaling and k come from all of its rows."
    if card["loss"] != "squared":
        return f"loss={card['loss']} needs the old rows; only squared loss is settled by their moments."
    if card["options"].get("time") or card["options"].get("cv") == "loo":
        return "Validation by time, or by leaving one out, needs the old rows to choose λ again."
    return "This version holds no moments: it was imported, or has too many terms for a matrix."


def _require_still_constant(table: Table, constants: list[tuple[Column, float]]) -> None:
    reader, values = Reader([column for column, _ in constants]), np.array([value for _, value in constants])
    for batch in table.batches() if constants else ():
        varies = np.abs(reader.read(batch, allow_missing=True).values - values) > 1e-12 * np.abs(values)
        if varies.any():
            name = constants[int(varies.any(axis=0).argmax())][0].name
            detail = f"{name!r} was constant at the fit, so it has no term, and now it varies."
            advice = "Fit it again on all the rows, or send these without that column."
            raise InvalidInput("cannot_update", f"{detail} {advice}", column=name)


def _roles_for(table: Table, roles: Roles, options: UpdateOptions, mapper: Mapper) -> Roles:
    """With the table's new levels, and without the id columns that it lacks."""
    present = set(map(name_key, table.names))
    keys = [key for key in roles.keys if not key.identifier or name_key(key.name) in present]
    extended = extend_columns([*roles.features, *keys, *filter(None, [roles.fold])], table, mapper)
    count = len(roles.features)
    bounds = {
        name: value for name in ("target_min", "target_max") if (value := getattr(options, name)) is not None
    }
    fold = extended.pop() if roles.fold else None
    return replace(roles, features=tuple(extended[:count]), keys=tuple(extended[count:]), fold=fold, **bounds)


def _new_rows(
    table: Table, roles: Roles, memory: Memory, mapper: Mapper
) -> tuple[Dataset, str, int, Links | None]:
    """The rows to add, the whole table's checksum, how many rows were skipped, and every row's links."""
    stream = (
        None
        if table.held
        else Stream.of(table, learn_columns(table, wanted=(), mapper=mapper).partition_rows, roles, mapper)
    )

    def read(skipped: Hashes | None) -> Scan:
        return (
            stream._replace(skipped=skipped).scan()
            if stream
            else Scan.of(*next(batches(roles, skipped, (table, 0))))
        )

    whole = scan = read(None)
    require_rows(whole, roles)
    checksum, hashes, skipped = f"{whole.checksum:x}", np.concatenate(whole.hashes), None
    if (again := posted_again(memory.hashes, hashes, checksum in memory.checksums)).any():
        skipped = np.unique(hashes[again])
        if checksum in memory.checksums and len(hashes) < whole.size:
            skipped = skipped[:0]  # which means every row, even of a table too long to remember
        scan, stream = read(skipped), stream and stream._replace(skipped=skipped)

    old, rows, splitter, links = memory.intake, scan.rows, memory.intake.splitter, None
    if memory.links and not stream:
        keys = (
            rows.keys
            if rows.keys.shape[1] == len(old.roles.keys)
            else np.full((scan.size, len(old.roles.keys)), np.nan)
        )
        links = Links(np.append(memory.links.hashes, rows.hashes), np.vstack([memory.links.keys, keys]))
        groups = splitter.groups(links.hashes, links.keys)[len(memory.links.hashes) :]
        parts = splitter.by_position(rows, groups)
    else:
        parts = splitter.by_content(rows)
    intake = replace(old, roles=roles, space=replace(old.space, columns=roles.features))
    sample = intake.sample(rows, parts)
    intake = replace(intake, space=replace(intake.space, extent=old.space.extent + scan.extent))
    return Dataset(intake, scan, sample, None, stream), checksum, whole.size - scan.size, links


def _with_new_levels(
    features: FeatureMap, moments: Moments, space: InputSpace, most: int | None = None
) -> tuple[FeatureMap, Moments]:
    """A new level's term was 0 in every old row, so the old moments only gain zeros."""
    blocks = list(features.blocks)
    for at, block in enumerate(blocks):
        if isinstance(block, Levels):
            known = {(column, code) for column, code in np.vstack([block.terms, block.references]).tolist()}
            new = [
                (column, code)
                for column in sorted({column for column, _ in known})
                for code in [
                    *range(len(space.columns[column].levels)),
                    *[int(MISSING)] * int(space.extent.gaps[column]),
                ]
                if (column, code) not in known
            ][:most]
            terms = np.vstack([block.terms, np.array(new, np.intp).reshape(-1, 2)])
            blocks[at] = Levels(terms, block.references, np.append(block.shares, np.zeros(len(new))))
            places = [features.spans[at].stop] * len(new)
            products = (
                np.insert(np.insert(moments.products, places, 0, -1), places, 0, -2)
                if new
                else moments.products
            )
            moments = Moments(moments.rows, moments.weight, np.insert(moments.means, places, 0, -1), products)
    return FeatureMap(blocks), moments


def _refit(old: Model, features: FeatureMap, moments: Moments, space: InputSpace) -> Fitted:
    degree, options = old.card["degree"], FitOptions.parse(old.card["options"])
    options = options.model_copy(update={"degree": options.degree and [degree]})
    scheme = old.card["cv"]["scheme"] if old.card["cv"] else "folds"
    plan = Plan.of(scheme, moments.rows, moments.weight, options)
    return fit_plain(Problem(features, [degree], options, plan, moments, None), space.columns)


def _scores(model: Model, fitted: Fitted, rows: Sample, outputs: Floats) -> dict[str, Any]:
    """Only squared errors on the fitted scale can be had for rows that are gone."""
    parts = fitted.moments
    assert parts is not None and isinstance(fitted.final, Linear) and isinstance(fitted.trial, Linear)
    if model.log or len(parts.rows) == 1:
        predicted = model.in_target_units(outputs, "mean")
        return (
            {"train": score_of(rows, predicted, "The added rows."), "test": None} if len(rows.target) else {}
        )
    everything, test = parts.merged(), parts[-1]
    return {
        "train": score_from_moments(everything, fitted.final, "The training rows, old and added."),
        "test": score_from_moments(test, fitted.trial, "Rows held out, old and added.")
        if test.weight
        else None,
    }


def _with_levels(summaries: list[dict[str, Any]], space: InputSpace) -> list[dict[str, Any]]:
    changed: dict[str, dict[str, Any]] = {
        column.name: {"levels": list(column.levels)} for column in space.columns if column.levels
    }
    if (at := space.sale_date) is not None:
        changed[space.columns[at].name] = {"typical": space.columns[at].show(space.fill_values[at])}
    return [summary | changed.get(summary["name"], {}) for summary in summaries]


def _age_notices(old: Model, memory: Memory, card: dict[str, Any], rows: Sample) -> list[Notice]:
    """A map of curves is laid out for the rows it was made on. Any map can be outgrown."""
    reasons, values = [], rows.inputs.values
    if card["options"].get("basis", "auto") in ("auto", "spline") and not card["options"].keys() & {
        "degree",
        "terms",
    }:
        if card["rows"] >= _AGED_GROWTH * memory.designed_rows:
            reasons.append(
                f"it was chosen for {memory.designed_rows:,} rows, and there are now {card['rows']:,}"
            )
        low, high = memory.designed_range
        if len(values) and ((values < low) | (values > high)).any(axis=1).mean() > _AGED_STRAYS:
            reasons.append("many added rows lie far outside the range that it was made for")
    before, test = card["update"]["parent_score"], old.card["test"]
    if (
        before
        and test
        and before["rows"] >= 30
        and (before["rmse"] or 0) > _AGED_ERROR * (test["rmse"] or np.inf)
    ):
        reasons.append("the parent's error on the added rows was much higher than on its test rows")
    return (
        [notice("feature_map_aged", f"A full fit would renew the feature map: {'; '.join(reasons)}.")]
        if reasons
        else []
    )
