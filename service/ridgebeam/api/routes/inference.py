"""The Open Inference Protocol (KServe V2), over REST."""

from importlib.metadata import version as installed_version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Path, Response

from ridgebeam.api import tensors
from ridgebeam.api.call import SMALL_BODY, Body, Call, CurrentCall, whole
from ridgebeam.api.openapi import BINARY, documented, reference
from ridgebeam.api.responses import JSON, OCTETS, JsonResponse
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.model import Model
from ridgebeam.operations.service import predict_options
from ridgebeam.schemas.options import Options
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


async def _name(name: Annotated[str, Path(examples=["example"])]) -> None:
    """Describes the parameter in OpenAPI."""


async def _version(version: Annotated[str, Path(description="A number or alias.", examples=["1"])]) -> None:
    """Describes the parameter in OpenAPI."""


def _reference(call: Call) -> str:
    return "@".join(call.path_params.values())


@of_model.get("", **documented(content={JSON: reference("ModelMetadata")}))
def model_metadata(call: CurrentCall) -> Response:
    model = call.operations.model(_reference(call))
    card = model.card
    stored = call.operations.versions(card["model"], {"limit": 1000})["versions"]
    inputs = [
        tensors.TensorMetadata(column["name"], "FP64" if column["type"] == "number" else "BYTES", [-1])
        for column in card["columns"]
        if column["used"]
    ]
    output = tensors.TensorMetadata("predictions", "FP64" if model.target.type == "number" else "BYTES", [-1])
    versions = [str(summary["version"]) for summary in reversed(stored)]
    return JsonResponse(tensors.ModelMetadata(card["model"], versions, "ridgebeam", inputs, [output]))


@of_model.get("/ready", **documented(dict[str, Any]))
def model_ready(call: CurrentCall) -> dict[str, Any]:
    return {"name": call.operations.card(_reference(call))["model"], "ready": True}


@of_model.post(
    "/infer",
    **documented(
        body={JSON: reference("InferenceRequest") | {"example": _EXAMPLE}, OCTETS: BINARY},
        content={JSON: reference("InferenceResponse"), OCTETS: BINARY},
    ),
)
async def infer(call: CurrentCall) -> Response:
    """Send a tensor for each column, or one 2-D tensor. `parameters` takes the options of /predict."""
    if call.given:
        Options.parse(call.given)  # which refuses them
    body = await call.body(call.worker.settings.max_document_bytes)
    small = isinstance(body, bytes) and len(body) <= SMALL_BODY and b"content-encoding" not in call.headers
    if small and (model := call.operations.quick_model(_reference(call))):
        return _infer(call, body, model)
    return await call.in_thread(lambda: _infer(call, body, call.operations.model(_reference(call))))


_NAMED, _VERSIONED = "/models/{name}", "/models/{name}/versions/{version}"
router.include_router(of_model, prefix=_NAMED, dependencies=[Depends(_name)])
router.include_router(of_model, prefix=_VERSIONED, dependencies=[Depends(_name), Depends(_version)])
DIRECT = {f"/v2{path}/infer": infer for path in (_NAMED, _VERSIONED)}


def _infer(call: Call, body: Body, model: Model) -> Response:
    settings, data = call.worker.settings, whole(body)
    if call.headers.get(b"content-encoding", b"identity").lower() != b"identity":
        data = tensors.inflate(data, min(settings.max_document_bytes, settings.max_unzipped_bytes))
    request, binary = tensors.read_request(data, call.header(_JSON_LENGTH.encode()))
    given = _options(request, _reference(call))
    options = predict_options(given, {})

    source = tensors.as_table(request.inputs, binary, model.card, settings)
    prediction = model.predict(open_table(source, given, settings), options)
    rows = len(prediction.values)
    for tensor in request.inputs:
        tensors.check_size(tensor, rows * tensor.width)

    named = {"predictions": prediction.values, "lower": prediction.lower, "upper": prediction.upper}
    outputs, packed = tensors.write_outputs(request, {name: v for name, v in named.items() if v is not None})
    notes = {
        "warnings": prediction.warnings,
        "errors": [error.problem() for error in prediction.errors or ()],
    }
    call.note(model.heading | notes, rows)
    # The protocol's parameters cannot hold a list.
    parameters = {name: msgspec.json.encode(found).decode() for name, found in notes.items() if found}
    answer = tensors.InferenceResponse(
        model.card["model"], str(model.card["version"]), outputs, request.id, parameters or None
    )
    if not packed:
        return JsonResponse(answer)
    head = msgspec.json.encode(answer)
    return Response(b"".join([head, *packed]), headers={_JSON_LENGTH: str(len(head))}, media_type=OCTETS)


def _options(request: tensors.InferenceRequest, reference: str) -> dict[str, Any]:
    given = {name: v for name, v in (request.parameters or {}).items() if name not in _OF_THE_PROTOCOL}
    if "id" in given:
        raise InvalidInput("unknown_option", "There is no option 'id' here: outputs keep the inputs' order.")
    if "model" in given or request.model_version not in (None, "", reference.partition("@")[2]):
        raise InvalidInput("conflicting_options", "Here the path alone names the model and its version.")
    return given
