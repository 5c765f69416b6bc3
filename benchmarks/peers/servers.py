"""One scikit-learn ridge pipeline, saved and served in three ways."""

import json
import sys
from pathlib import Path

import joblib
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.processes import serving
from benchmarks.samples import LEVELS, NUMBERS
from tests.servers import environment, free_port

MLSERVER = Path(__file__).parents[2] / ".venv-mlserver" / "bin" / "mlserver"
LAMBDA = 0.001  # so slight that any way to scale the columns gives the same predictions


def save_models(frame, folder):
    """Write model.joblib and model.onnx, and give the pipeline."""
    count = len(NUMBERS)
    columns = make_column_transformer(
        (StandardScaler(), list(range(count))),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            list(range(count, count + len(LEVELS))),
        ),
    )
    pipeline = make_pipeline(columns, Ridge(LAMBDA)).fit(frame.drop(columns="y"), frame.y)
    joblib.dump(pipeline, folder / "model.joblib")
    # Two input tensors run faster than the usual one for each column.
    inputs = [
        ("numbers", FloatTensorType([None, count])),
        ("categories", StringTensorType([None, len(LEVELS)])),
    ]
    (folder / "model.onnx").write_bytes(convert_sklearn(pipeline, initial_types=inputs).SerializeToString())
    return pipeline


def fastapi_server(model_file):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.peers.fastapi_app:app", "--no-access-log"]
    model = {"MODEL": str(model_file), "NUMBERS": " ".join(NUMBERS), "CATEGORIES": " ".join(LEVELS)}
    return serving([*command, f"--port={port}"], port, "/docs", environment() | model)


def mlserver(folder):
    """With no worker pool, debug log or metrics, each of which slows it."""
    port = free_port()
    server = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port()}
    server |= {"parallel_workers": 0, "debug": False, "metrics_endpoint": None}
    model = {
        "name": "linear",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "model.joblib", "content_type": "pd"},
        "inputs": [
            {"name": name, "datatype": "BYTES", "shape": [-1], "parameters": {"content_type": "str"}}
            for name in LEVELS
        ],
    }
    (folder / "settings.json").write_text(json.dumps(server))
    (folder / "model-settings.json").write_text(json.dumps(model))
    return serving([MLSERVER, "start", folder], port, "/v2/models/linear/ready", environment())
