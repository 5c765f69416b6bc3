"""A small synthetic table, and what the HTTP tests do with it again and again."""

import socket
from contextlib import contextmanager
from http.client import HTTPResponse

import numpy as np
import pandas as pd

HOUSE = {"sqft": 2000, "beds": 3, "area": "North"}


def sales(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "sqft": random.integers(800, 3200, rows),
            "beds": random.integers(1, 6, rows),
            "area": random.choice(["North", "South", "Östra"], rows),
        }
    )
    price = 0.2 * table.sqft + 15 * table.beds + 40 * (table.area == "North") + random.normal(0, 10, rows)
    return table.assign(price=price.round(2))


SALES = sales(200)


def csv(table):
    return table.to_csv(index=False).encode()


def fit(server, model, table, **options):
    options = {"model": model, "target": "price", "basis": "linear"} | options
    return answer(server.http.post("/fit", params=options, content=csv(table)), 201)


def predictions(server, table, model="houses", **options):
    response = server.http.post("/predict", params={"model": model, **options}, content=csv(table))
    return answer(response)["predictions"]


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def problem(response, status):
    found = answer(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert found["status"] == status and found["type"].endswith(found["code"])
    assert found["title"] and found["detail"] and response.headers["x-request-id"]
    return found


@contextmanager
def begun(server, path, length):
    """A POST that the server has taken in hand. Gives a function that sends the body and reads the answer."""
    with socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\nExpect: 100-continue"
        connection.sendall(f"{head}\r\n\r\n".encode())
        connection.recv(1, socket.MSG_PEEK)

        def finish(body):
            connection.sendall(body)
            with HTTPResponse(connection) as response:
                response.begin()
                return response.status, response.read()

        yield finish
