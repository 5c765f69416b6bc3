"""What each column of a training table is for."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ridgebeam.errors import InvalidInput
from ridgebeam.features.expression import parse
from ridgebeam.schemas.options import FitOptions
from ridgebeam.tables.column import CONSTANT, EMPTY, Column
from ridgebeam.tables.headers import hint
from ridgebeam.tables.learning import Learned, Mapper, learn_columns
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table, find_column, listed

_ROWS_FOR_AN_ID = 6  # at most, on average
_NO_FEATURE = {
    "target": "the target",
    "weight": "the row weights",
    "fold_column": "the folds",
    "group": "the groups",
}


class Roles(msgspec.Struct, frozen=True):
    features: tuple[Column, ...]
    target: Column
    weight: Column | None = None
    fold: Column | None = None
    time: Column | None = None
    keys: tuple[Column, ...] = ()  # rows that share one of these stay on one side of every split
    target_min: float | None = None
    target_max: float | None = None


def assign_roles(table: Table, options: FitOptions, mapper: Mapper) -> tuple[Roles, Learned, dict[str, str]]:
    """The roles, all that was learned about the columns, and the reason for each one that is no feature."""
    named = _named_columns(table, options)
    wanted = _wanted_features(table, options, named)
    quantities = [named["weight"]] if "weight" in named else []
    categorical = _find(table, options.categorical, "categorical")
    numeric = _find(table, options.numeric, "numeric")
    for name in set(categorical).intersection(numeric):
        detail = f"{name!r} cannot be both categorical and numeric."
        raise InvalidInput("conflicting_options", detail, column=name)
    ids = [name for name in table.names if hint(name) == "id" and name not in named.values()]
    learned = learn_columns(
        table,
        categorical=categorical,
        numeric=[*numeric, *quantities],
        wanted={*wanted, *named.values(), *ids},
        target=named["target"],
        features=wanted if options.features or options.terms else (),
        keys=[*(set(ids) - wanted), *(named[role] for role in ("fold_column", "group") if role in named)],
        mapper=mapper,
    )
    columns = {column.name: column for column in learned.columns}
    reasons = dict.fromkeys(columns.keys() - wanted, "left out by the options")
    reasons |= {name: _NO_FEATURE[role] for role, name in named.items() if role in _NO_FEATURE}
    for name in wanted:
        if reason := _reason_to_leave_out(columns[name], options):
            reasons[name] = reason

    target, weight, fold, group, time = (
        columns[named[role]] if role in named else None for role in (*_NO_FEATURE, "time")
    )
    assert target is not None
    _check_types(target, time, options)
    roles = Roles(
        features=tuple(column for name, column in columns.items() if name not in reasons),
        target=target,
        weight=weight,
        fold=fold,
        time=time,
        keys=(group,) if group else tuple(_identifiers(learned, ids)),
        target_min=options.target_min,
        target_max=options.target_max,
    )
    return roles, learned, reasons


def checked_defaults(
    table: Table, roles: Roles, reasons: dict[str, str], options: FitOptions
) -> dict[str, Any]:
    """Under the columns' own names. A column that turns out to be constant or empty needs none."""
    if not options.defaults:
        return {}
    given = dict(zip(_find(table, options.defaults, "defaults"), options.defaults.values(), strict=True))
    defaults = {column.name: given[column.name] for column in roles.features if column.name in given}
    for name in given.keys() - defaults.keys():
        if reasons[name] not in (CONSTANT, EMPTY):
            detail = f"defaults cannot apply to {name!r}, which is no feature: it is {reasons[name]}."
            raise InvalidInput("conflicting_options", detail, column=name)
    Reader(roles.features, defaults)  # refuses a value that its column cannot take
    return defaults


def _identifiers(learned: Learned, named_like_ids: list[str]) -> Iterator[Column]:
    """An id that each comes a few times is no less an id, though it is read as a category."""
    for column in learned.columns:
        few_each = _ROWS_FOR_AN_ID * len(column.levels) >= max(learned.rows, 100)
        if column.identifier or (column.name in named_like_ids and few_each):
            yield msgspec.structs.replace(column, identifier=True)


def _find(table: Table, names: Iterable[str] | None, role: str) -> list[str]:
    return [table.names[find_column(table.names, name, role)] for name in names or ()]


def _named_columns(table: Table, options: FitOptions) -> dict[str, str]:
    given = {role: getattr(options, role) for role in (*_NO_FEATURE, "time")}
    given["target"] = table.default_target if options.target is None else options.target
    if given["target"] is None:
        detail = f"Say which column to predict, with target=. There are {listed(table.names, 12)}."
        raise InvalidInput("missing_option", detail)
    named = {role: _find(table, [name], role)[0] for role, name in given.items() if name is not None}
    for role, name in named.items():
        if role != "target" and name == named["target"]:
            detail = f"{name!r} cannot be both target and {role}."
            raise InvalidInput("conflicting_options", detail, column=name)
    return named


def _wanted_features(table: Table, options: FitOptions, named: dict[str, str]) -> set[str]:
    in_terms = [name for term in options.terms or () for name in parse(term).names]
    asked = _find(table, in_terms, "terms") or _find(table, options.features, "features")
    barred = dict.fromkeys(_find(table, options.exclude, "exclude"), "excluded")
    barred |= {name: _NO_FEATURE[role] for role, name in named.items() if role in _NO_FEATURE}
    for name in asked:
        if name in barred:
            detail = f"{name!r} cannot be a feature, since it is {barred[name]}."
            raise InvalidInput("conflicting_options", detail, column=name)
    return set(asked if options.terms or options.features else table.names) - barred.keys()


def _reason_to_leave_out(column: Column, options: FitOptions) -> str | None:
    if options.terms and column.type not in ("number", "date"):
        detail = f"terms take numbers, and {column.name!r} is a {column.type}. numeric= overrides that."
        raise InvalidInput("not_a_number", detail, column=column.name)
    stands_for_intercept = options.intercept == "none" and column.reason == CONSTANT
    return None if options.terms or stands_for_intercept else column.reason


def _check_types(target: Column, time: Column | None, options: FitOptions) -> None:
    if time and time.type not in ("number", "date"):
        detail = f"time needs dates or numbers, and {time.name!r} is read as a {time.type}."
        raise InvalidInput("not_a_date", detail, column=time.name)
    if target.type == "number":
        return
    if target.type != "category" or options.method != "knn":
        kind = "labels, which only method=knn predicts" if target.type == "category" else f"{target.type}s"
        raise InvalidInput("not_a_number", f"The target {target.name!r} holds {kind}.", column=target.name)
    for name in ("target_min", "target_max", "target_transform"):
        if name in options.model_fields_set:
            raise InvalidInput("conflicting_options", f"{name} needs a target that is a number.")
