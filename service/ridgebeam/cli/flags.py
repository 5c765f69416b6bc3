"""Command-line flags, made from an options class. Values stay text, so that the class checks them."""

import re
from collections.abc import Iterator
from inspect import Parameter
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from ridgebeam.schemas.options import EvaluateOptions, FitOptions, Options, PredictOptions

METAVARS = {int: "N", float: "NUMBER", str: "TEXT", dict: "COLUMN:VALUE"}


def flags_of(options: type[Options]) -> list[Parameter]:
    """The model first; then the class's own options, ahead of those it inherits."""
    names = [name for kind in options.mro() for name in vars(kind).get("__annotations__", ())]
    names = sorted(options.model_fields, key=lambda name: (name != "model", names.index(name)))
    return [_flag(name, options.model_fields[name]) for name in names]


def in_flags(message: str) -> str:
    """A message's `date_order=dmy` as `--date-order dmy`. What it quotes is the user's, and is left alone."""
    known = {"all", "lambda"}.union(
        *(kind.model_fields for kind in (FitOptions, PredictOptions, EvaluateOptions))
    )

    def flag(match: re.Match[str]) -> str:
        if match[1] not in known:
            return match[0]
        word = match[1].replace("_", "-")
        return {"false": f"--no-{word}", None: f"--{word} "}.get(match[2], f"--{word}")

    return re.sub(
        r"""(?<!\w)(?:'.*?'|".*?")|(?<!\S)(\w+)=(true\b|false\b|(?=[.,]?(?:\s|$)))?""", flag, message
    )


def parameter(name: str, annotation: Any, option: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


def _flag(name: str, field: FieldInfo) -> Parameter:
    word, kinds = (field.alias or name).replace("_", "-"), list(_kinds(field.annotation))
    if kinds == [bool]:
        flag = f"--{word}/--no-{word}"
        return parameter(name, bool | None, Option(None, flag, help=field.description))
    repeats = list in kinds or dict in kinds
    metavar = "|".join(METAVARS.get(kind, kind) for kind in kinds if kind in METAVARS or type(kind) is str)
    text = f"{field.description}{' Repeat for more.' * repeats}"
    text += "" if field.default is None else f" Default: {field.default}."
    option = Option(None, f"--{word}", metavar=metavar, help=text)
    return parameter(name, list[str] | None if repeats else str | None, option)


def _kinds(annotation: Any) -> Iterator[Any]:
    """The types and the literal choices that an annotation allows."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from parts
    elif origin in (Annotated, list, Union, UnionType):
        yield from [list] * (origin is list)
        for part in parts[:1] if origin is Annotated else parts:
            yield from _kinds(part)
    elif annotation is not type(None):
        yield origin or annotation
