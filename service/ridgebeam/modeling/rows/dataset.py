"""The training rows, split and ready for passes over them, whether they are held or read in batches."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Hashes, Ints
from ridgebeam.core.moments import Moments
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Block, Inputs
from ridgebeam.features.inputs import InputSpace
from ridgebeam.features.map import FeatureMap
from ridgebeam.features.terms import Expressions
from ridgebeam.modeling.rows.labelled import LARGEST, Labelled
from ridgebeam.modeling.rows.roles import Roles
from ridgebeam.modeling.rows.scan import Scan, Stream, batches, label
from ridgebeam.modeling.rows.splitting import Splitter
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions
from ridgebeam.tables.learning import Learned, Mapper
from ridgebeam.tables.table import Table

Treat = Callable[[Sample], Sample]


class Intake(msgspec.Struct, frozen=True):
    """How a table's rows become training rows. It is stored, so that rows added later are treated alike."""

    roles: Roles
    space: InputSpace
    splitter: Splitter
    weight_unit: float

    def sample(self, rows: Labelled, parts: Ints, gaps: bool = True) -> Sample:
        inputs = self.space.fill(rows.values) if gaps else Inputs(rows.values, None)
        weights = None if rows.weights is None else rows.weights / self.weight_unit
        return Sample(self.space.columns, inputs, rows.target, weights, parts, rows.places)


class Dataset(NamedTuple):
    intake: Intake
    scan: Scan  # at a fit, with its hashes sorted
    sample: Sample  # every row, unless there is a stream
    groups: Ints | None  # the sets of rows that stay together
    stream: Stream | None

    def gather(self, features: FeatureMap, treat: Treat) -> Moments:
        """The moments of each part, over all the rows, after `treat`."""
        if self.stream is None:
            return gather(features, treat(self.sample), self.intake.splitter.count + 1)
        work = partial(_gather_partition, self.intake, features.blocks, treat, self.stream.skipped)
        gathered: Iterable[Moments] = self.stream.mapper(work, self.stream.partitions)
        return reduce(Moments.__add__, gathered)

    def require_held(self, what: str) -> None:
        if self.stream:
            detail = f"{what} must hold every row, and these {self.stream.rows:,} are past max_held_cells."
            raise InvalidInput("too_large_to_hold", f"{detail} Squared loss with folds streams at any size.")


def gather(features: FeatureMap, sample: Sample, parts: int) -> Moments:
    check_domain(features, sample)
    return features.gather(sample.inputs, sample.target, sample.weights, sample.folds, parts)


def check_domain(features: FeatureMap, sample: Sample) -> None:
    if isinstance(terms := features.polynomial, Expressions):
        finite = np.isfinite(terms.variables(sample.inputs)).all(axis=1)
        if not finite.all():
            at = int(finite.argmin())
            raise terms.domain_error(sample.inputs, at, int(sample.places[at]), sample.columns)


def _gather_partition(
    intake: Intake, blocks: list[Block], treat: Treat, skipped: Hashes | None, partition: tuple[Table, int]
) -> Moments:
    features, splitter = FeatureMap(blocks), intake.splitter
    pieces = (rows for rows, _ in batches(intake.roles, partition, skipped))
    samples = (treat(intake.sample(rows, splitter.by_content(rows))) for rows in pieces)
    return reduce(Moments.__add__, (gather(features, sample, splitter.count + 1) for sample in samples))


def load_dataset(
    table: Table, roles: Roles, learned: Learned, options: FitOptions, mapper: Mapper
) -> Dataset:
    if table.held:
        place = {column.name: at for at, column in enumerate(learned.columns)}
        rows, notices = label(roles, lambda columns: learned.values([place[own.name] for own in columns]))
        if notices:
            roles, rows = _without_absent_levels(roles, rows)
        stream, scan = None, Scan.of(rows, notices)
    else:
        stream = Stream.of(table, learned.partition_rows, roles, mapper)
        scan = stream.scan()
    rows = scan.rows
    require_rows(scan, roles)

    scan = scan._replace(hashes=np.sort(scan.hashes))
    copies = bool((scan.hashes[1:] == scan.hashes[:-1]).any())
    splitter = Splitter.plan(scan, copies, options)
    groups = None if stream else splitter.groups(rows.hashes if copies else None, rows.keys)
    parts = splitter.by_content(rows) if groups is None else splitter.by_position(rows, groups)
    splitter.check(parts, options)
    space = InputSpace.learn(roles.features, rows.values, parts < splitter.count, scan.extent)
    intake = Intake(roles, space, splitter, _weight_unit(rows.weights, roles))
    dataset = Dataset(intake, scan, intake.sample(rows, parts, bool(scan.extent.gaps.any())), groups, stream)
    if options.cv == "loo" or options.keep_rows:
        dataset.require_held("keep_rows=true" if options.keep_rows else "cv=loo")
    return dataset


def require_rows(scan: Scan, roles: Roles) -> None:
    if not len(scan.rows.target):
        causes = " ".join(notice["message"] for notice in scan.notices)
        detail = f"No rows are left to learn from. {causes}".strip()
        raise InvalidInput("no_rows", detail, column=roles.target.name)
    sizes = np.fmax(-scan.extent.low, scan.extent.high)
    for at in np.flatnonzero((sizes > LARGEST) | ((sizes < 1 / LARGEST) & (sizes > 0))):
        name = roles.features[at].name
        detail = f"The largest value in {name!r} is ±{sizes[at]:g}, outside {1 / LARGEST:g} to {LARGEST:g}."
        raise InvalidInput("out_of_range", detail, column=name)


def _weight_unit(weights: Floats | None, roles: Roles) -> float:
    if weights is None or roles.weight is None:
        return 1.0
    if not weights.any():
        raise InvalidInput("invalid_weight", "Every weight is 0.", column=roles.weight.name)
    return float((weights / len(weights)).sum())


def _without_absent_levels(roles: Roles, rows: Labelled) -> tuple[Roles, Labelled]:
    """A level whose rows were all left out has not been seen."""
    features = list(roles.features)
    for at, column in enumerate(features):
        if column.type == "category":
            known = ~np.isnan(rows.values[:, at])
            codes, rows.values[known, at] = np.unique(rows.values[known, at], return_inverse=True)
            levels = tuple(column.levels[int(code)] for code in codes)
            features[at] = msgspec.structs.replace(column, levels=levels)
    return msgspec.structs.replace(roles, features=tuple(features)), rows
