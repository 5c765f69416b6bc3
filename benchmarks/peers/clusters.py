"""Ridge on a Parquet file with the tools made for large tables, on every core.

Each fits one λ with no validation. It gives its seconds, start-up apart, and its predictions for fresh rows.
"""

import os
import time

import numpy as np


def dask_ml(file, fresh_X):
    import dask.dataframe as dd
    from dask_glm import algorithms
    from dask_ml.linear_model import LinearRegression
    from dask_ml.preprocessing import StandardScaler
    from scipy.optimize import fmin_l_bfgs_b

    # It still passes a printing option that SciPy has dropped.
    algorithms.fmin_l_bfgs_b = lambda *given, iprint, **named: fmin_l_bfgs_b(*given, **named)
    start = time.perf_counter()
    frame = dd.read_parquet(file, split_row_groups=True).persist()
    X, y = (part.to_dask_array(lengths=True) for part in (frame.drop(columns="y"), frame.y))
    scaler = StandardScaler().fit(X)
    model = LinearRegression(solver="lbfgs").fit(scaler.transform(X).persist(), y)
    return time.perf_counter() - start, np.asarray(model.predict(scaler.transform(np.array(fresh_X))))


def spark_mllib(file, fresh_X):
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import LinearRegression
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {"spark.driver.memory": "4g", "spark.log.level": "ERROR"}
    settings |= {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    with SparkSession.builder.master("local[*]").config(map=settings).getOrCreate() as spark:
        ridge = LinearRegression(labelCol="y", regParam=1e-6, solver="normal")
        assembler = VectorAssembler(inputCols=list(fresh_X), outputCol="features")
        rows = assembler.transform(spark.read.parquet(str(file)))
        ridge.fit(rows.limit(1000))  # loads the JVM's classes
        start = time.perf_counter()
        model = ridge.fit(rows)
        return time.perf_counter() - start, fresh_X @ model.coefficients.toArray() + model.intercept
