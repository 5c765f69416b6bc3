"""The registry's versions and aliases: what is listed, promoted and removed."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, select, tuple_

from ridgebeam.errors import Conflict, InvalidInput
from ridgebeam.schemas.registry import PageOptions
from ridgebeam.store.database import Database
from ridgebeam.store.references import PRODUCTION, Version, check_name, resolve, resolve_parent
from ridgebeam.store.schema import aliases, models, versions

SUMMARY = ("parent", "target", "rows", "method", "basis", "train", "test")
MAX_ROLLBACKS = 100


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database

    def models(self, page: PageOptions) -> dict[str, Any]:
        groups = select(versions.c.model, func.max(versions.c.version), func.count()).group_by("model")
        with self.database.reading() as db:
            total = db.scalar(select(func.count(versions.c.model.distinct())))
            found = db.execute(groups.order_by("model").limit(page.limit).offset(page.offset)).all()
            entries = {
                name: {"aliases": {}, "latest": last, "versions": count} for name, last, count in found
            }
            for row in _aliases(db, *entries):
                entries[row.model]["aliases"][row.alias] = row.version
            live = [
                (name, entry["aliases"].get(PRODUCTION, entry["latest"])) for name, entry in entries.items()
            ]
            chosen = versions.select().where(tuple_(versions.c.model, versions.c.version).in_(live))
            listed = [_summary(row) | entries[row.model] for row in db.execute(chosen.order_by("model"))]
        return {"models": listed, "total": total, **page.model_dump()}

    def versions(self, name: str, page: PageOptions) -> dict[str, Any]:
        check_name(name)
        newest_first = versions.select().where(versions.c.model == name).order_by(versions.c.version.desc())
        with self.database.reading() as db:
            resolve(db, name)
            total = db.scalar(select(func.count()).where(versions.c.model == name))
            rows = db.execute(newest_first.limit(page.limit).offset(page.offset)).all()
            tags = [_alias(**row._asdict()) for row in _aliases(db, name)]
        listed = [
            _summary(row) | {"aliases": [tag["alias"] for tag in tags if tag["version"] == row.version]}
            for row in rows
        ]
        return {"model": name, "aliases": tags, "versions": listed, "total": total, **page.model_dump()}

    def set_alias(self, name: str, alias: str, version: int) -> dict[str, Any]:
        _check_alias(name, alias)
        with self.database.writing() as db:
            resolve(db, f"{name}@{version}")
            live = resolve(db, name).version
            old = _remove_alias(db, name, alias)
            trail = [*old.earlier, old.version] if old else []
            earlier = trail[: trail.index(version)] if version in trail else trail[-MAX_ROLLBACKS:]
            row: dict[str, Any] = {"model": name, "alias": alias, "version": version, "earlier": earlier}
            db.execute(aliases.insert(), row)
            # A first promotion is a rollback too, where an update of this version was live until now.
            if alias == PRODUCTION and version < live and (old or resolve_parent(db, name).version == live):
                _relink(db, name, version, None)  # later updates leave out the ones just rolled back
            self.database.announce(db)
        return _alias(**row)

    def delete_alias(self, name: str, alias: str) -> dict[str, Any]:
        _check_alias(name, alias)
        with self.database.writing() as db:
            resolve(db, f"{name}@{alias}")
            old = _remove_alias(db, name, alias)
            self.database.announce(db)
        assert old is not None
        return _alias(**old._asdict())

    def next_number(self, db: Connection, name: str) -> int:
        counted = models.update().where(models.c.name == name).values(last_version=models.c.last_version + 1)
        if not db.execute(counted).rowcount:
            db.execute(models.insert(), {"name": name, "last_version": 1})
        version: int = db.execute(select(models.c.last_version).where(models.c.name == name)).scalar_one()
        return version

    def remove(self, reference: str, all_versions: bool) -> Sequence[Version]:
        with self.database.writing() as db:
            found = resolve(db, reference)
            name, doomed = found.model, versions.c.model == found.model
            if all_versions and reference != name:
                raise InvalidInput("conflicting_options", f"all=true needs the bare name, {name}.")
            if not all_versions:
                if reference == name:
                    detail = (
                        f"Name a version, as in {name}@{found.version}, or add all=true to delete them all."
                    )
                    raise InvalidInput("version_needed", detail)
                doomed &= versions.c.version == found.version
            rows = db.execute(versions.select().where(doomed).order_by("version")).all()
            numbers = {row.version for row in rows}
            for tag in _aliases(db, name):
                if tag.version in numbers:
                    detail = f"{name}@{tag.version} has the alias {tag.alias!r}. Move or delete that first."
                    raise Conflict("version_in_use", detail)
                this = aliases.update().where(aliases.c.model == name, aliases.c.alias == tag.alias)
                db.execute(this, {"earlier": [number for number in tag.earlier if number not in numbers]})
            db.execute(versions.delete().where(doomed))
            _relink(db, name, rows[0].version, rows[0].follows)
            self.database.announce(db)
        return rows


def _check_alias(name: str, alias: str) -> None:
    check_name(name)
    check_name(alias)
    if alias.isdigit():
        raise InvalidInput("invalid_name", f"An alias cannot be a number: {name}@{alias} means a version.")


def _aliases(db: Connection, *names: str) -> Sequence[Version]:
    return db.execute(aliases.select().where(aliases.c.model.in_(names)).order_by("alias")).all()


def _remove_alias(db: Connection, name: str, alias: str) -> Version | None:
    this = (aliases.c.model == name) & (aliases.c.alias == alias)
    old = db.execute(aliases.select().where(this)).first()
    db.execute(aliases.delete().where(this))
    return old


def _relink(db: Connection, name: str, old: int, new: int | None) -> None:
    db.execute(versions.update().where(versions.c.model == name, versions.c.follows == old), {"follows": new})


def _alias(model: str, alias: str, version: int, earlier: list[int]) -> dict[str, Any]:
    return {"model": model, "alias": alias, "version": version, "previous": earlier[-1] if earlier else None}


def _summary(row: Version) -> dict[str, Any]:
    return {"model": row.model, "version": row.version, "created_at": row.created_at, **row.summary}
