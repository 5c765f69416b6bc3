"""The OpenAPI description. Routes read their own options and bodies, so they declare them here."""

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Depends, FastAPI

from ridgebeam.api.access import is_public
from ridgebeam.api.call import CurrentCall
from ridgebeam.api.responses import JSON, OCTETS, PROBLEM
from ridgebeam.api.tensors import InferenceRequest, InferenceResponse, ModelMetadata
from ridgebeam.schemas.options import Options

INTRODUCTION = """Post a table, get a cross-validated and fully explainable regression model.

The examples run in order from the top, on a small synthetic table. Options go in the query, or in JSON
beside `rows`, `columns` or `X`. If the server has a key, give it under Authorize."""

BINARY = {"schema": {"type": "string", "format": "binary"}}
_REFERENCE = "#/components/schemas/{name}"


def reference(name: str) -> dict[str, Any]:
    return {"schema": {"$ref": _REFERENCE.format(name=name)}}


def table_body(example: object) -> dict[str, Any]:
    form = {"type": "object", "properties": {"file": BINARY["schema"]}}
    return {
        JSON: {"schema": {"type": ["object", "array"]}, "example": example},
        OCTETS: BINARY,
        "multipart/form-data": {"schema": form},
    }


def documented(
    answer: Any = None,
    options: type[Options] | None = None,
    *,
    example: Mapping[str, Any] = {},
    body: Mapping[str, Any] | None = None,
    content: Mapping[str, Any] = {},
    status: int = 200,
    responses: Mapping[int, Any] = {},
) -> dict[str, Any]:
    """The keywords of a route. `example` fills its options in /docs; `content` adds forms of the answer."""
    failure = {"description": "A problem that names its cause.", "content": {PROBLEM: reference("Problem")}}
    extra: dict[str, Any] = {"requestBody": {"content": body}} if body else {}
    if options:
        properties = options.model_json_schema()["properties"]
        extra["parameters"] = [_parameter(name, schema, example) for name, schema in properties.items()]
    return {
        "status_code": status,
        "response_model": answer,
        "responses": {status: {"content": dict(content)}, **responses, "4XX": failure, 503: failure},
        "openapi_extra": extra,
        "dependencies": [] if options else [Depends(_refuse_options)],
    }


async def _refuse_options(call: CurrentCall) -> None:
    Options.parse(call.given)


def _parameter(name: str, schema: dict[str, Any], example: Mapping[str, Any]) -> dict[str, Any]:
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
    kind = kinds[0] if len(kinds) == 1 else {"type": "string"}
    if kind.get("type") == "object":
        kind = {"type": "array", "items": {"type": "string"}}
    # /docs sends every default that a schema has, and an option that cannot apply is refused.
    default = "" if schema.get("default") is None else f" Default: {str(schema['default']).lower()}."
    return {
        "name": name,
        "in": "query",
        "description": schema["description"] + default,
        "schema": {
            key: value for key, value in kind.items() if key not in ("default", "description", "title")
        },
    } | ({"example": example[name]} if name in example else {})


def describe(app: FastAPI) -> dict[str, Any]:
    document = FastAPI.openapi(app)
    messages = InferenceRequest, InferenceResponse, ModelMetadata
    document["components"]["schemas"] |= msgspec.json.schema_components(messages, ref_template=_REFERENCE)[1]
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if is_public(path) else [{"key": []}]
    return document
