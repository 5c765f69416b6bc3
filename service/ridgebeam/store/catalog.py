"""The registry's versions and aliases: what is added, listed, promoted and removed."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from ridgebeam.errors import Conflict, InvalidInput
from ridgebeam.schemas.registry import PageOptions
from ridgebeam.store.database import Database
from ridgebeam.store.references import PRODUCTION, check_name, resolve, resolve_parent
from ridgebeam.store.schema import Record, aliases, models, versions

SUMMARY = ("parent", "target", "rows", "method", "basis", "train", "test")
MAX_ROLLBACKS = 100


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database

    def models(self, page: PageOptions) -> dict[str, Any]:
        name, number = versions.c.model, versions.c.version
        groups = select(name, func.max(number).label("latest"), func.count().label("kept")).group_by(name)
        shown = groups.order_by(name).limit(page.limit).offset(page.offset).subquery()
        promoted = select(aliases.c.version).filter_by(model=shown.c.model, alias=PRODUCTION)
        is_live = number == func.coalesce(promoted.correlate(shown).scalar_subquery(), shown.c.latest)
        live = select(versions, shown.c.latest, shown.c.kept).where(name == shown.c.model, is_live)
        with self.database.reading() as db:
            total = db.scalar(select(func.count(name.distinct())))
            listed: dict[str, dict[str, Any]] = {
                row.model: _summary(row) | {"aliases": {}, "latest": row.latest, "versions": row.kept}
                for row in db.execute(live.order_by(name))
            }
            for tag in _aliases(db, *listed):
                listed[tag.model]["aliases"][tag.alias] = tag.version
        return {"models": list(listed.values()), "total": total, **page.model_dump()}

    def versions(self, name: str, page: PageOptions) -> dict[str, Any]:
        check_name(name)
        newest_first = versions.select().filter_by(model=name).order_by(versions.c.version.desc())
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
        last: int | None = db.scalar(select(models.c.last_version).filter_by(name=name))
        if last is None:
            db.execute(models.insert(), {"name": name, "last_version": 1})
            return 1
        db.execute(models.update().filter_by(name=name), {"last_version": last + 1})
        return last + 1

    def add(self, db: Connection, card: dict[str, Any], artifacts: object, follows: int | None) -> None:
        row = {field: card[field] for field in ("model", "version", "created_at")}
        summary = {field: card.get(field) for field in SUMMARY}
        db.execute(versions.insert(), row | {"follows": follows, "summary": summary, "artifacts": artifacts})
        self.database.announce(db)

    def remove(self, reference: str, all_versions: bool) -> Sequence[Record]:
        with self.database.writing() as db:
            name, number, *_ = resolve(db, reference)
            if all_versions and reference != name:
                raise InvalidInput("conflicting_options", f"all=true needs the bare name, {name}.")
            if not all_versions and reference == name:
                detail = f"Name a version, as in {name}@{number}, or add all=true to delete them all."
                raise InvalidInput("version_needed", detail)
            for tag in _aliases(db, name):
                if all_versions or tag.version == number:
                    detail = f"{name}@{tag.version} has the alias {tag.alias!r}. Move or delete that first."
                    raise Conflict("version_in_use", detail)
                earlier = [version for version in tag.earlier if version != number]
                db.execute(aliases.update().filter_by(model=name, alias=tag.alias), {"earlier": earlier})
            doomed = {"model": name} if all_versions else {"model": name, "version": number}
            rows = db.execute(versions.select().filter_by(**doomed).order_by("version")).all()
            db.execute(versions.delete().filter_by(**doomed))
            _relink(db, name, rows[0].version, rows[0].follows)
            self.database.announce(db)
        return rows


def version_files(db: Connection, name: str | None = None) -> set[str]:
    """The keys that one model's versions name, or all models'."""
    saved = select(versions.c.artifacts)
    found = db.scalars(saved.filter_by(model=name) if name else saved)
    return {artifact["key"] for parts in found for artifact in parts.values()}


def _check_alias(name: str, alias: str) -> None:
    check_name(name)
    check_name(alias)
    if alias.isdigit():
        raise InvalidInput("invalid_name", f"An alias cannot be a number: {name}@{alias} means a version.")


def _aliases(db: Connection, *names: str) -> Sequence[Record]:
    return db.execute(aliases.select().where(aliases.c.model.in_(names)).order_by("alias")).all()


def _remove_alias(db: Connection, name: str, alias: str) -> Record | None:
    old = db.execute(aliases.select().filter_by(model=name, alias=alias)).first()
    db.execute(aliases.delete().filter_by(model=name, alias=alias))
    return old


def _relink(db: Connection, name: str, old: int, new: int | None) -> None:
    db.execute(versions.update().filter_by(model=name, follows=old), {"follows": new})


def _alias(model: str, alias: str, version: int, earlier: list[int]) -> dict[str, Any]:
    return {"model": model, "alias": alias, "version": version, "previous": earlier[-1] if earlier else None}


def _summary(row: Record) -> dict[str, Any]:
    return {"model": row.model, "version": row.version, "created_at": row.created_at, **row.summary}
