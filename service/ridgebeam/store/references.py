"""Which version a reference means: `houses@3`, `houses@some-alias` or `houses`."""

import difflib
import re

from sqlalchemy import Connection, bindparam, func, select

from ridgebeam.errors import InvalidInput, NotFound
from ridgebeam.schemas.options import NAME
from ridgebeam.store.schema import Record, aliases, versions

PRODUCTION = "production"

_of_model = versions.c.model == bindparam("name")
_aliased = (
    select(aliases.c.version)
    .where(aliases.c.model == bindparam("name"), aliases.c.alias == bindparam("tag"))
    .scalar_subquery()
)
_newest = select(func.max(versions.c.version)).where(_of_model).correlate(None).scalar_subquery()
_row = select(*versions.c["model", "version", "created_at", "artifacts"]).where(_of_model)
_BY_NUMBER = _row.where(versions.c.version == bindparam("tag"))
_BY_ALIAS = _row.where(versions.c.version == _aliased)
_BY_NAME = _row.where(versions.c.version == func.coalesce(_aliased, _newest))


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        rule = "A name has up to 64 letters, digits, '_', '.' and '-', and starts with a letter or digit."
        raise InvalidInput("invalid_name", f"{name[:80]!r} is not a valid name. {rule}")


def resolve(db: Connection, reference: str) -> Record:
    name, at, tag = reference.partition("@")
    check_name(name)
    if at:
        check_name(tag)
    if tag.isdigit():
        row = db.execute(_BY_NUMBER, {"name": name, "tag": min(int(tag), 2**63 - 1)}).first()
    else:
        row = db.execute(_BY_ALIAS if at else _BY_NAME, {"name": name, "tag": tag or PRODUCTION}).first()
    if row:
        return row
    if at and db.scalar(select(_newest), {"name": name}):
        kind = "version" if tag.isdigit() else "alias"
        raise NotFound(f"unknown_{kind}", f"Model {name!r} has no {kind} {tag}.")
    model = versions.c.model
    beside = select(model).distinct().limit(50)  # on each side of the name, however many models there are
    known = [
        *db.scalars(beside.where(model > name).order_by(model)),
        *db.scalars(beside.where(model < name).order_by(model.desc())),
    ]
    if near := difflib.get_close_matches(name, known, 1):
        hint = f"Did you mean {near[0]!r}?"
    elif known:
        hint = f"Name one with model=NAME, such as {', '.join(map(repr, known[:3]))}."
    else:
        hint = "None has been fitted yet."
    raise NotFound("unknown_model", f"There is no model {name!r}. {hint}")


def resolve_parent(db: Connection, reference: str) -> Record:
    """The version that an update builds on.

    A number means that version. A name or an alias means the newest update of its version, promoted
    or not: otherwise each update of `production` would drop the rows of the one before.
    """
    start = resolve(db, reference)
    if reference.partition("@")[2].isdigit():
        return start
    updates = select(*versions.c["version", "follows"]).where(_of_model, versions.c.follows >= start.version)
    line = {start.version}
    for version, follows in db.execute(updates.order_by("follows"), {"name": start.model}).all():
        if follows in line:
            line.add(version)
    return resolve(db, f"{start.model}@{max(line)}")
