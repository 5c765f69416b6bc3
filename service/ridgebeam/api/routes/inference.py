"""The Open Inference Protocol (KServe V2), over REST."""

import math
from importlib.metadata import version as installed_version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Path, Request, Response

from ridgebeam.api import tensors
from ridgebeam.api.call import Body, Call, CurrentCall, whole
from ridgebeam.api.openapi import BINARY, documented, reference
from ridgebeam.api.responses import JSON, OCTETS, json_response
from ridgebeam.errors import InvalidInput
from ridgebeam.schemas.options import PredictOptions
from ridgebeam.tables.opening import open_table

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_JSON_LENGTH = "inference-header-content-length"
_OF_THE_PROTOCOL = "binary_data_output", "content_type"  # the latter is MLServer's hint on how to decode
_EXAMPLE = {
    "inputs": [
        {"name": "sqft", "shape": [2], "datatype": "FP64", "data": [2000, 1400]},
        {"name": "beds", "shape": [2], "datatype": "INT64", "data": [3, 2]},
        {"name": "area", "shape": [2], "datatype": "BYTES", "data": ["North", "South"]},
    ]
}


@router.get("", **documented(dict[str, Any]))
async def server_metadata() -> dict[str, Any]:
    return {
        "name": "ridgebeam",
        "version": installed_version("ridgebeam"),
        "extensions": ["binary_tensor_data"],
    }


@router.get("/health/live", **documented(dict[str, bool]))
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", **documented(dict[str, bool]))
def server_ready(call: CurrentCall) -> dict[str, bool]:
    call.operations.store.ping()
    return {"live": True, "ready": True}


# Each of these routes stands under a model's name, and again under one of its versions.
of_model = APIRouter()


async def _version(
    version: Annotated[str, Path(description="A number or an alias.", examples=["1"])],
) -> None:
    """Describes the parameter in OpenAPI."""


async def _reference(name: Annotated[str, Path(examples=["example"])], request: Request) -> str:
    return f"{name}@{request.path_params['version']}" if "version" in request.path_params else name


Reference = Annotated[str, Depends(_reference)]


@of_model.get("", **documented(content={JSON: reference("ModelMetadata")}))
def model_metadata(call: CurrentCall, ref: Reference) -> Response:
    model = call.operations.model(ref)
    card = model.card
    stored = call.operations.versions(card["model"], {"limit": 1000})["versions"]
    inputs = [
        tensors.TensorMetadata(column["name"], "FP64" if column["type"] == "number" else "BYTES", [-1])
        for column in card["columns"]
        if column["used"]
    ]
    output = tensors.TensorMetadata("predictions", "FP64" if model.target.type == "number" else "BYTES", [-1])
    versions = [str(summary["version"]) for summary in reversed(stored)]
    return json_response(tensors.ModelMetadata(card["model"], versions, "ridgebeam", inputs, [output]))


@of_model.get("/ready", **documented(dict[str, Any]))
def model_ready(call: CurrentCall, ref: Reference) -> dict[str, Any]:
    return {"name": call.operations.card(ref)["model"], "ready": True}


@of_model.post(
    "/infer",
    **documented(
        body={JSON: reference("InferenceRequest") | {"example": _EXAMPLE}, OCTETS: BINARY},
        content={JSON: reference("InferenceResponse"), OCTETS: BINARY},
    ),
)
async def infer(call: CurrentCall, ref: Reference) -> Response:
    """Send a tensor for each column, or one 2-D tensor. `parameters` takes the options of /predict."""
    return await call.in_thread(_infer, call, ref, await call.body(call.worker.settings.max_document_bytes))


router.include_router(of_model, prefix="/models/{name}")
router.include_router(of_model, prefix="/models/{name}/versions/{version}", dependencies=[Depends(_version)])


def _infer(call: Call, ref: str, body: Body) -> Response:
    settings, data = call.worker.settings, whole(body)
    if call.headers.get(b"content-encoding", b"identity") != b"identity":
        data = tensors.inflate(data, min(settings.max_document_bytes, settings.max_unzipped_bytes))
    request, binary = tensors.read_request(data, call.header(_JSON_LENGTH.encode()))
    given = {
        name: value for name, value in (request.parameters or {}).items() if name not in _OF_THE_PROTOCOL
    }
    if "id" in given:
        raise InvalidInput(
            "unknown_option", "There is no option 'id' here: the outputs are in the inputs' order."
        )
    if "model" in given or request.model_version not in (None, "", ref.partition("@")[2]):
        raise InvalidInput("conflicting_options", "Here the path alone names the model and its version.")
    options = PredictOptions.parse(given)

    model = call.operations.model(ref)
    columns = [column for column in model.card["columns"] if column["name"] != model.card["target"]]
    layouts = [[c["name"] for c in columns if c["used"]], [c["name"] for c in columns]]
    table = open_table(tensors.as_table(request.inputs, binary, layouts, settings), given, settings)
    prediction = model.predict(table, options)
    for tensor in request.inputs:
        tensors.check_size(tensor, len(prediction.values) * math.prod(tensor.shape[1:]))

    named = {"predictions": prediction.values, "lower": prediction.lower, "upper": prediction.upper}
    outputs, packed = tensors.write_outputs(request, {name: v for name, v in named.items() if v is not None})
    notes = {
        "warnings": prediction.warnings,
        "errors": [error.problem() for error in prediction.errors or ()],
    }
    call.note(model.heading | notes, len(prediction.values))
    # The protocol's parameters cannot hold a list.
    parameters = {name: msgspec.json.encode(found).decode() for name, found in notes.items() if found}
    answer = tensors.InferenceResponse(
        model.card["model"], str(model.card["version"]), outputs, request.id, parameters or None
    )
    if not packed:
        return json_response(answer)
    head = msgspec.json.encode(answer)
    return Response(b"".join([head, *packed]), headers={_JSON_LENGTH: str(len(head))}, media_type=OCTETS)
