"""Adding rows to a model without its old ones: their moments are merged in, and λ is chosen again."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.core.sketch import Sketch
from ridgebeam.core.threads import taking_cores_from_blas
from ridgebeam.errors import InvalidInput
from ridgebeam.features.inputs import InputSpace
from ridgebeam.features.levels import Levels
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.fitting import conclude, gather_whole
from ridgebeam.modeling.auto.parts import MOST_LEVELS
from ridgebeam.modeling.cards.updated import describe_update, heading_of_update
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.modeling.plain.fitting import fit_plain
from ridgebeam.modeling.plain.problem import Problem
from ridgebeam.modeling.rows.adding import added_dataset, require_still_constant, roles_for
from ridgebeam.modeling.rows.dataset import Dataset, require_rows
from ridgebeam.modeling.rows.roles import Roles
from ridgebeam.modeling.rows.scan import Scan, Stream, batches
from ridgebeam.modeling.rows.treatment import set_aside_notices
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.validation import Plan
from ridgebeam.schemas.options import FitOptions, UpdateOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.learning import Mapper, learn_columns
from ridgebeam.tables.table import Table


@taking_cores_from_blas()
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
    require_still_constant(table, memory.constants)
    roles = roles_for(table, memory.intake.roles, options, mapper)
    whole, scan, stream = _read(table, roles, old.sketch, memory, mapper)
    card = old.card | heading_of_update(old.card, whole.size, scan.size, [*table.warnings, *whole.notices])
    if not scan.size:
        return Trained(replace(old, card=card), memory)
    links = memory.links.followed_by(scan.rows) if memory.links and not stream else None
    dataset = added_dataset(memory.intake, roles, scan, stream, links)
    if old.kept:
        dataset.require_held("A model that keeps its rows")

    progress(0.3, "fitting")
    fitted = _refit(old, memory, dataset)
    assert fitted.moments is not None and isinstance(fitted.final, Linear)
    progress(0.9, "scoring")

    rows, added = memory.treatment.kept(dataset.sample), fitted.moments.rows.sum() - memory.moments.rows.sum()
    outputs = fitted.final.predict(rows.inputs)
    share = added / max(len(rows.target), 1)  # of a table in batches, only a sample is at hand
    grown = replace(
        memory.with_hashes(np.sort(scan.hashes)),
        intake=replace(dataset.intake, roles=replace(memory.intake.roles, features=roles.features)),
        moments=fitted.moments,
        penalty=fitted.penalty,
        checksums=sorted({*memory.checksums, f"{whole.checksum:x}"}),
        links=links,
        target_total=memory.target_total + share * rows.total(rows.target),
    )
    factor = old.log_mean_factor
    if old.log:
        total = _old_rows_total(old, memory, fitted.final) + share * rows.total(np.exp(outputs))
        factor = float(np.log(grown.target_total / total))
    model = replace(
        old,
        space=dataset.intake.space,
        rule=fitted.final,
        log_mean_factor=factor,
        sketch=Sketch.of(grown.hashes_up_to(old.sketch.smallest[-1])),
        kept=old.kept and old.kept.joined(KeptRows.of(rows, table, list(old.kept.notes))),
    )
    card["update"]["added"] = int(added)
    card["warnings"] += set_aside_notices(dataset, rows)
    card = describe_update(card, old, model, memory, fitted, rows, outputs)
    return Trained(replace(model, card=card), grown)


def _why_not(card: dict[str, Any]) -> str:
    if card["method"] == "knn":
        return "A knn model's scaling and k come from all of its rows."
    if card["loss"] != "squared":
        return f"loss={card['loss']} needs the old rows; only squared loss is settled by their moments."
    if card["options"].get("time") or card["options"].get("cv") == "loo":
        return "Validation by time, or by leaving one out, needs the old rows to choose λ again."
    return "This version holds no moments: it was imported, or has too many terms for a matrix."


def _read(
    table: Table, roles: Roles, sketch: Sketch, memory: Memory, mapper: Mapper
) -> tuple[Scan, Scan, Stream | None]:
    """All of the table's rows, those that were not learned before, and a stream of those if it is large."""
    stream = None
    if not table.held:
        sizes = learn_columns(table, wanted=(), mapper=mapper).partition_rows
        stream = Stream.of(table, sizes, roles, mapper)
    whole = stream.scan() if stream else Scan.of(*next(batches(roles, (table, 0))))
    require_rows(whole, roles)
    hashes, same_table = whole.hashes, f"{whole.checksum:x}" in memory.checksums
    again = sketch.posted_again(memory.knows(hashes), same_table)
    if not again.any():
        return whole, whole, stream
    if same_table:  # all of it, even if it was too long for every row to be remembered
        return whole, Scan.of(whole.rows.take(slice(0)), []), None
    skipped = np.unique(hashes[again])
    stream = stream and stream._replace(skipped=skipped)
    return whole, stream.scan() if stream else Scan.of(whole.rows.without(skipped), []), stream


def _refit(old: Model, memory: Memory, dataset: Dataset) -> Fitted:
    known, space = FeatureMap(old.rule.blocks), dataset.intake.space
    most = MOST_LEVELS if memory.penalty else None
    features, moments = _with_new_levels(known, memory.moments, space, most)
    if memory.penalty:
        added = gather_whole(dataset, features, memory.treatment)
        return conclude(features, moments[0] + added, memory.penalty.with_new_levels(known, features))
    moments += dataset.gather(features, memory.treatment)
    degree, options = old.card["degree"], FitOptions.parse(old.card["options"])
    options = options.model_copy(update={"degree": options.degree and [degree]})
    scheme = old.card["cv"]["scheme"] if old.card["cv"] else "folds"
    plan = Plan.of(scheme, moments.rows, moments.weight, options)
    return fit_plain(Problem(features, [degree], options, plan, moments, None), space.columns)


def _with_new_levels(
    features: FeatureMap, moments: Moments, space: InputSpace, most: int | None
) -> tuple[FeatureMap, Moments]:
    """A new level's term was 0 in every old row, so the old moments only gain zeros."""
    if not features.blocks or not isinstance(levels := features.blocks[0], Levels):
        return features, moments
    extended = levels.extended(space.columns, space.extent.gaps, most)
    moments = moments.with_zero_terms(levels.size, extended.size - levels.size)
    return FeatureMap([extended, *features.blocks[1:]]), moments


def _old_rows_total(old: Model, memory: Memory, rule: Linear) -> float:
    """The sum of the old rows' medians under the new rule. They are gone, but their moments tell it."""
    assert isinstance(old.rule, Linear)
    rows, levels = memory.moments.merged(), old.rule.features.spans[0].stop if old.rule.blocks else 0
    new_levels = np.arange(levels, levels + len(rule.weights) - len(old.rule.weights))

    def log_mean(intercept: float, weights: Floats) -> float:  # were the outputs normal
        variance = weights @ rows.products[:-1, :-1] @ weights / rows.weight
        return float(intercept + rows.means[:-1] @ weights + variance / 2)

    now = log_mean(rule.intercept, np.delete(rule.weights, new_levels))
    moved = now - log_mean(old.rule.intercept, old.rule.weights)
    return float(memory.target_total * np.exp(moved - old.log_mean_factor))
