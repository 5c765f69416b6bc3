"""A model behind FastAPI: checked bodies, `async def` routes, and the file MODEL run by its own library."""

import os
from operator import itemgetter

import numpy as np
from fastapi import FastAPI
from typing_extensions import TypedDict

NUMBERS, CATEGORIES = os.environ["NUMBERS"].split(), os.environ["CATEGORIES"].split()
# pydantic checks a TypedDict faster than it builds a BaseModel.
Row = TypedDict("Row", dict.fromkeys(NUMBERS, float) | dict.fromkeys(CATEGORIES, str))


def load_onnx(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more threads only spin on a model this small
    session = onnxruntime.InferenceSession(path, options)
    numbers, categories = itemgetter(*NUMBERS), itemgetter(*CATEGORIES)

    def predict(rows):
        inputs = {
            "numbers": np.array(list(map(numbers, rows)), dtype=np.float32),
            "categories": np.array(list(map(categories, rows)), dtype=object),
        }
        return session.run(None, inputs)[0].ravel()

    return predict


def load_pipeline(path):
    import joblib
    import pandas as pd

    pipeline = joblib.load(path)
    return lambda rows: pipeline.predict(pd.DataFrame(rows))


model_file = os.environ["MODEL"]
predict = (load_onnx if model_file.endswith(".onnx") else load_pipeline)(model_file)
app = FastAPI()


@app.post("/predict")
async def predict_rows(rows: list[Row]) -> dict[str, list[float]]:
    return {"predictions": predict(rows).tolist()}
