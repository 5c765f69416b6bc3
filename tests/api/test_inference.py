import json
import os
import subprocess

import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.api.sales import SALES, answer, predictions, problem, sales

NEW = sales(5, seed=3)
COLUMNS = {
    "sqft": NEW.sqft.to_numpy("f4"),
    "beds": NEW.beds.to_numpy("i2"),
    "area": NEW.area.to_numpy(object),
}
INFER = "/v2/models/houses/infer"


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def inputs(arrays, binary=True):
    return [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array, binary
        )
        for name, array in arrays.items()
    ]


def test_tritonclient_reads_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready("houses", "1")
    assert not client.is_model_ready("houses", "2")
    metadata = client.get_model_metadata("houses")
    assert metadata["versions"] == ["1"]
    assert [(i["name"], i["datatype"]) for i in metadata["inputs"]] == [
        ("sqft", "FP64"),
        ("beds", "FP64"),
        ("area", "BYTES"),
    ]


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritonclient_with_its_defaults(server, client, compression):
    result = client.infer("houses", inputs(COLUMNS), request_compression_algorithm=compression)
    assert result.get_output("predictions")["parameters"] == {"binary_data_size": 40}
    assert result.as_numpy("predictions") == pytest.approx(predictions(server, NEW), rel=1e-12)


def test_tritonclient_with_json_a_version_and_an_interval(server, client):
    wanted = [triton.InferRequestedOutput("upper", binary_data=False), triton.InferRequestedOutput("lower")]
    columns = {name: array[:, None] for name, array in COLUMNS.items()}
    result = client.infer("houses", inputs(columns, False), "1", wanted, "42", parameters={"interval": 0.9})
    expected = answer(server.http.post("/predict?model=houses&interval=0.9", json=NEW.to_dict("records")))
    assert result.get_response()["id"] == "42"
    assert result.get_output("upper")["data"] == pytest.approx(expected["upper"])
    assert result.as_numpy("lower") == pytest.approx(expected["lower"])


@pytest.mark.parametrize("binary", [True, False])
def test_one_tensor_is_the_whole_table_with_or_without_the_unused_columns(server, client, binary):
    x = np.random.default_rng(0).normal(size=(40, 3)) * [1, 0, 1]
    body = {
        "X": x.tolist(),
        "y": (x @ [2, 0, -1]).tolist(),
        "model": "matrix",
        "basis": "linear",
        "penalty": "none",
    }
    answer(server.http.post("/fit", json=body), 201)
    for matrix in x, x[:, [0, 2]]:
        assert client.infer("matrix", inputs({"input-0": matrix}, binary)).as_numpy(
            "predictions"
        ) == pytest.approx(body["y"])


def test_labels_come_back_as_bytes(server, client):
    params = {"model": "areas", "target": "area", "method": "knn"}
    answer(server.http.post("/fit", params=params, json=SALES.to_dict("records")), 201)
    assert client.get_model_metadata("areas")["outputs"][0]["datatype"] == "BYTES"
    result = client.infer("areas", inputs({name: NEW[name].to_numpy() for name in ("sqft", "beds", "price")}))
    assert [label.decode() for label in result.as_numpy("predictions")] == predictions(server, NEW, "areas")


def test_warnings_and_errors_reach_the_client(client):
    result = client.infer("houses", inputs(COLUMNS | {"area": np.array(["Moon"] * 5, object)}))
    assert json.loads(result.get_response()["parameters"]["warnings"])[0]["code"] == "unseen_category"
    with pytest.raises(InferenceServerException, match=r"^\[404\] There is no model"):
        client.infer("nothing", inputs(COLUMNS))


def tensor(name="x", shape=(1,), datatype="FP64", **rest):
    return {"name": name, "shape": shape, "datatype": datatype, **rest}


def test_nested_data_is_read_by_rows(server):
    nested = tensor(
        shape=[5, 3], datatype="BYTES", data=NEW.drop(columns="price").astype(str).to_numpy().tolist()
    )
    found = answer(server.http.post(INFER, json={"inputs": [nested]}))
    assert found["outputs"][0]["data"] == pytest.approx(predictions(server, NEW))


GOOD = [
    tensor("sqft", data=[1000]),
    tensor("beds", data=[2]),
    tensor("area", datatype="BYTES", data=["North"]),
]


@pytest.mark.parametrize(
    ("request_json", "binary", "cause"),
    [
        ({"inputs": []}, b"", "inputs"),
        ({"inputs": [GOOD[0] | {"shape": [2]}, *GOOD[1:]]}, b"", "shape"),
        ({"inputs": [tensor(shape=[1, 3], data=[1])]}, b"", "shape"),
        ({"inputs": [GOOD[0] | {"data": [1, 2]}, *GOOD[1:]]}, b"", "length"),
        ({"inputs": [GOOD[0] | {"data": 1}, *GOOD[1:]]}, b"", "array"),
        ({"inputs": [tensor(shape=[2, 3], data=[[1, 2, 3, 4], [5, 6]])]}, b"", "every row"),
        ({"inputs": [tensor(shape=[1, 2], data=[1, 2])]}, b"", "3 inputs"),
        ({"inputs": [*GOOD, GOOD[0]]}, b"", "name of its own"),
        ({"inputs": GOOD[1:]}, b"", "sqft"),
        ({"inputs": GOOD, "outputs": [{"name": "lower"}]}, b"", "no such output"),
        ({"inputs": GOOD, "parameters": {"intervall": 0.9}}, b"", "interval"),
        ({"inputs": GOOD, "parameters": {"model": "other"}}, b"", "model"),
        ({"inputs": GOOD, "model_version": "2"}, b"", "version"),
        ({"inputs": GOOD}, b"extra", "length"),
        ({"inputs": [tensor(shape=[1, 3], parameters={"binary_data_size": 8})]}, b"1234", "binary_data_size"),
        ({"inputs": [tensor(shape=[1, 3], parameters={"binary_data_size": 4})]}, b"1234", "not FP64"),
        (
            {"inputs": [tensor(shape=[1, 3], datatype="BYTES", parameters={"binary_data_size": 5})]},
            b"\t\0\0\0x",
            "not BYTES",
        ),
    ],
)
def test_a_bad_request_names_its_cause(server, request_json, binary, cause):
    head = json.dumps(request_json).encode()
    response = server.http.post(
        INFER, content=head + binary, headers={"Inference-Header-Content-Length": str(len(head))}
    )
    assert cause in problem(response, 422)["error"]


KSERVE = """
import asyncio, json, sys
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, columns):
    headers = {"Authorization": "Bearer read-s3cret"}
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(url) and await client.is_server_ready(url)
        assert await client.is_model_ready(url, "houses", headers=headers)
        assert not await client.is_model_ready(url, "nothing", headers=headers)
        for binary in False, True:
            tensors = []
            for name, values in json.loads(columns).items():
                datatype, dtype = ("BYTES", object) if name == "area" else ("FP64", float)
                tensors.append(InferInput(name, [len(values)], datatype))
                tensors[-1].set_data_from_numpy(np.array(values, dtype), binary_data=binary)
            request = InferRequest("houses", tensors, parameters={"binary_data_output": binary})
            response = await client.infer(url, request, "houses", headers=dict(headers))
            print(response.outputs[0].as_numpy().tolist())

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.skipif("KSERVE_PYTHON" not in os.environ, reason="needs KSERVE_PYTHON, a Python that has kserve")
def test_kserves_rest_client(keyed):
    command = [os.environ["KSERVE_PYTHON"], "-c", KSERVE, keyed.url, json.dumps(NEW.to_dict("list"))]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    assert [json.loads(line) for line in lines] == [pytest.approx(predictions(keyed, NEW))] * 2
