"""Options that arrive in two places: the query, and beside the rows."""

from collections.abc import Mapping
from typing import Any

from ridgebeam.errors import InvalidInput
from ridgebeam.schemas.options import Options


def given_twice(name: str) -> InvalidInput:
    detail = f"Option {name[:80]!r} has one value in the query and another in the body. Give it once."
    return InvalidInput("conflicting_options", detail)


def merge_options[Kind: Options](kind: type[Kind], query: Mapping[str, Any], body: Mapping[str, Any]) -> Kind:
    query, body = ({name: v for name, v in side.items() if v is not None} for side in (query, body))
    options = kind.parse(query | body)
    if query.keys() & body.keys():
        # Parsed values are compared, so that "0.9" agrees with 0.9.
        other = kind.parse(body | query).given()
        for name, value in options.given().items():
            if other[name] != value:
                raise given_twice(name)
    return options
