"""The rows that an update adds: read and split as the fit's were, less those that were learned before."""

import msgspec
import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Hashes
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.rows.dataset import Dataset, Intake
from ridgebeam.modeling.rows.labelled import Labelled
from ridgebeam.modeling.rows.roles import Roles
from ridgebeam.modeling.rows.scan import Scan, Stream
from ridgebeam.schemas.options import UpdateOptions
from ridgebeam.tables.column import Column
from ridgebeam.tables.learning import Mapper, extend_columns
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table, name_key

Constants = list[tuple[Column, float]]  # the columns left out for having one value, and that value


class Links(msgspec.Struct, frozen=True):
    """Each row's hash and ids, in the table's order: they decide where its later copies go in the split."""

    hashes: Hashes
    keys: Floats

    def followed_by(self, rows: Labelled) -> Links:
        width = self.keys.shape[1]
        keys = rows.keys if rows.keys.shape[1] == width else np.full((len(rows.keys), width), np.nan)
        return Links(np.append(self.hashes, rows.hashes), np.vstack([self.keys, keys]))


def read_constants(table: Table, columns: list[Column]) -> Constants:
    values = np.fmax.reduce(Reader(columns).read(next(table.batches())).values).tolist() if columns else []
    return [(column, value) for column, value in zip(columns, values, strict=True) if not np.isnan(value)]


def require_still_constant(table: Table, constants: Constants) -> None:
    reader, values = Reader([column for column, _ in constants]), np.array([value for _, value in constants])
    for batch in table.batches() if constants else ():
        varies = np.abs(reader.read(batch, allow_missing=True).values - values) > 1e-12 * np.abs(values)
        if varies.any():
            name = constants[int(varies.any(axis=0).argmax())][0].name
            detail = f"{name!r} was constant at the fit, so it has no term, and now it varies."
            advice = "Fit it again on all the rows, or send these without that column."
            raise InvalidInput("cannot_update", f"{detail} {advice}", column=name)


def roles_for(table: Table, roles: Roles, options: UpdateOptions, mapper: Mapper) -> Roles:
    """The fit's roles, with the table's new levels and without the id columns that it lacks."""
    present = set(map(name_key, table.names))
    keys = [key for key in roles.keys if not key.identifier or name_key(key.name) in present]
    extended = extend_columns([*roles.features, *keys, *filter(None, [roles.fold])], table, mapper)
    fold, count = extended.pop() if roles.fold else None, len(roles.features)
    bounds = options.model_dump(include={"target_min", "target_max"}, exclude_none=True)
    return replace(roles, features=tuple(extended[:count]), keys=tuple(extended[count:]), fold=fold, **bounds)


def added_dataset(
    old: Intake, roles: Roles, scan: Scan, stream: Stream | None, links: Links | None
) -> Dataset:
    """`links` are those of all the rows, these last. With them, rows are dealt as a refit would deal them."""
    rows, splitter = scan.rows, old.splitter
    if links:
        parts = splitter.by_position(rows, splitter.groups(links.hashes, links.keys)[-scan.size :])
    else:
        parts = splitter.by_content(rows)
    intake = replace(old, roles=roles, space=replace(old.space, columns=roles.features))
    sample = intake.sample(rows, parts)
    intake = replace(intake, space=replace(intake.space, extent=old.space.extent + scan.extent))
    return Dataset(intake, scan, sample, None, stream)
