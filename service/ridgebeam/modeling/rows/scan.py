"""A first look at the training rows: all of them if the table is held, else a sample and summaries."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats, Hashes
from ridgebeam.core.hashing import mix
from ridgebeam.features.inputs import Extent
from ridgebeam.modeling.notices import Notice, merge_notices
from ridgebeam.modeling.rows.labelled import (
    Labelled,
    by_name,
    check_weights,
    fingerprints,
    refuse_any,
    usable_targets,
)
from ridgebeam.modeling.rows.roles import Roles
from ridgebeam.tables.column import Column
from ridgebeam.tables.learning import Mapper
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table

SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 4_000_000
REMEMBERED_ROWS = 12_000_000  # of a longer table, the hashes of about this many rows are kept


class Scan(NamedTuple):
    rows: Labelled
    size: int
    extent: Extent
    hashes: Hashes  # in the table's order
    checksum: int  # of all the rows, in any order
    notices: list[Notice]
    links: list[list[Hashes]]  # for each piece, `Labelled.links` thinned by value, so that repeats stay

    @classmethod
    def of(cls, rows: Labelled, notices: list[Notice]) -> Scan:
        extent = Extent.of(rows.values if len(rows.values) else np.full((1, rows.values.shape[1]), np.nan))
        if not len(rows.values):
            extent.gaps[:] = False
        return cls(rows, len(rows.target), extent, rows.hashes, int(rows.hashes.sum()), notices, [])

    @classmethod
    def join(cls, scans: Sequence[Scan]) -> Scan:
        return cls(
            Labelled.join([scan.rows for scan in scans]),
            sum(scan.size for scan in scans),
            reduce(Extent.__add__, (scan.extent for scan in scans)),
            np.concatenate([scan.hashes for scan in scans]),
            sum(scan.checksum for scan in scans) % 2**64,
            merge_notices(notice for scan in scans for notice in scan.notices),
            [links for scan in scans for links in scan.links],
        )


def label(
    roles: Roles, read: Callable[[Sequence[Column]], Floats], first_row: int = 0
) -> tuple[Labelled, list[Notice]]:
    """The rows that can train, given a way to read the values of some columns."""
    target = read([roles.target])[:, 0]
    usable, notices = usable_targets(target, roles.target, (roles.target_min, roles.target_max), first_row)
    kept = usable if notices else slice(None)
    places = np.arange(first_row, first_row + len(target))[kept]
    values, target = read(roles.features)[kept], np.ascontiguousarray(target[kept])

    weights = order = None
    if roles.weight:
        weights = read([roles.weight])[kept, 0]
        check_weights(weights, roles.weight, places.__getitem__)
    if column := roles.fold or roles.time:
        order = by_name(read([column])[kept], [column])[:, 0]
        fault = "is missing, and the split needs it"
        refuse_any(np.isnan(order), "missing_value", fault, column, places.__getitem__)
    keys = by_name(read(roles.keys)[kept], roles.keys) if roles.keys else np.empty((len(target), 0))
    hashes = fingerprints(values, target, roles.features, roles.target)
    return Labelled(values, target, weights, order, keys, hashes, places), notices


class Stream(NamedTuple):
    """A table that is read in batches, each partition perhaps on another machine."""

    partitions: list[tuple[Table, int]]  # each with the number of its first row
    rows: int
    roles: Roles
    mapper: Mapper
    skipped: Hashes | None = None  # the rows to pass over, ascending

    @classmethod
    def of(cls, table: Table, sizes: Sequence[int], roles: Roles, mapper: Mapper) -> Stream:
        starts = np.cumsum([0, *sizes]).tolist()
        return cls(list(zip(table.partitions(), starts, strict=False)), starts[-1], roles, mapper)

    def scan(self) -> Scan:
        """Rows are sampled by their number in the table, so that batches and partitions change nothing."""
        wanted = min(SAMPLE_ROWS, SAMPLE_CELLS // (len(self.roles.features) + 1))
        shares = wanted / self.rows, REMEMBERED_ROWS / self.rows
        work = partial(_scan_partition, self.roles, self.skipped, *shares)
        return Scan.join(list(self.mapper(work, self.partitions)))


def batches(
    roles: Roles, partition: tuple[Table, int], skipped: Hashes | None = None
) -> Iterator[tuple[Labelled, list[Notice]]]:
    table, first_row = partition
    reader = cache(Reader)
    for batch in table.batches():
        rows, notices = label(roles, partial(_read, reader, batch), first_row)
        yield rows if skipped is None else rows.without(skipped), notices
        first_row += batch.rows


def _read(reader: Callable[[Sequence[Column]], Reader], batch: Table, columns: Sequence[Column]) -> Floats:
    return reader(tuple(columns)).read(batch).values


def _scan_partition(
    roles: Roles, skipped: Hashes | None, sampled: float, remembered: float, partition: tuple[Table, int]
) -> Scan:
    scans = []
    for rows, notices in batches(roles, partition, skipped):
        sample = rows.take(mix(rows.places.astype(np.uint64), 1) < sampled * 2.0**64)
        hashes = rows.hashes[rows.hashes < remembered * 2.0**64]
        links = [own[own < sampled * 2.0**64] for own in rows.links()]
        scans.append(Scan.of(rows, notices)._replace(rows=sample, hashes=hashes, links=[links]))
    return Scan.join(scans)
