"""Command-line flags, made from an options class. Values stay text, so that the class checks them."""

import re
import shlex
from inspect import Parameter, get_annotations
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from ridgebeam.schemas.options import EvaluateOptions, FitOptions, Options, PredictOptions

METAVARS = {int: "N", float: "NUMBER", str: "TEXT", dict: "COLUMN:VALUE"}
NAMES = {
    "all",
    "lambda",
    *FitOptions.model_fields,
    *PredictOptions.model_fields,
    *EvaluateOptions.model_fields,
}
QUOTED = r"""(?<!\w)(?:'.*?'|".*?")"""
# `name=`, with its value where that is true, false or left open.
ADVICE = r"(?<!\S)(?P<name>\w+)=(?P<value>true\b|false\b|(?=[.,]?(?:\s|$)))?"


def flags_of(options: type[Options]) -> list[Parameter]:
    """The model first; then the class's own options, ahead of those it inherits."""
    declared = ["model", *(name for kind in options.mro() for name in get_annotations(kind))]
    return [
        _flag(name, options.model_fields[name]) for name in sorted(options.model_fields, key=declared.index)
    ]


def in_flags(message: str, column: str | None = None) -> str:
    """A message's `date_order=dmy` as `--date-order dmy`. What it quotes is the user's, and is left alone."""

    def flag(match: re.Match[str]) -> str:
        if match["name"] not in NAMES:
            return match[0]
        word = match["name"].replace("_", "-")
        return {"false": f"--no-{word}", None: f"--{word} "}.get(match["value"], f"--{word}")

    if column:
        message = message.replace(f"={column}", f"={shlex.quote(column)}")
    return re.sub(f"{QUOTED}|{ADVICE}", flag, message)


def parameter(name: str, annotation: Any, option: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


def _flag(name: str, field: FieldInfo) -> Parameter:
    word, kinds = (field.alias or name).replace("_", "-"), _kinds(field.annotation)
    if bool in kinds:
        return parameter(name, bool | None, Option(None, f"--{word}/--no-{word}", help=field.description))
    repeats = list in kinds or dict in kinds
    metavar = "|".join(METAVARS.get(kind, kind) for kind in kinds if kind in METAVARS or type(kind) is str)
    text = f"{field.description}{' Repeat for more.' if repeats else ''}"
    text += "" if field.default is None else f" Default: {field.default}."
    option = Option(None, f"--{word}", metavar=metavar, help=text)
    return parameter(name, list[str] | None if repeats else str | None, option)


def _kinds(annotation: Any) -> list[Any]:
    """The containers, types and literal choices in an annotation."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return list(parts)
    if origin is Annotated:
        return _kinds(parts[0])
    if origin is dict:
        return [dict]
    return [origin or annotation, *(kind for part in parts for kind in _kinds(part))]
