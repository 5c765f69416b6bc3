import asyncio
import json
from contextlib import asynccontextmanager

import pytest
import uvicorn
from starlette.responses import PlainTextResponse, StreamingResponse
from uvicorn.server import ServerState

from ridgebeam.api import protocol

ENDLESS_HEADER = b"GET / HTTP/1.1\r\nName: ".ljust(2**20 + 1, b"x")
CHUNKED = b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


async def slow_echo(scope, receive, send):
    message = await receive()
    await asyncio.sleep(0.3)
    await PlainTextResponse(message.get("body", b""))(scope, receive, send)


@asynccontextmanager
async def connected(app):
    config, state = uvicorn.Config(app, log_config=None, ws="none"), ServerState()
    state.default_headers = [(b"date", b"today")]
    listener = await asyncio.get_running_loop().create_server(
        lambda: protocol.Protocol(config, state, {}), "127.0.0.1", 0
    )
    async with listener, asyncio.timeout(60):
        reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
        yield reader, writer, state
        writer.close()


async def exchange(request):
    """All that the server sends until it closes the connection."""
    async with connected(slow_echo) as (reader, writer, _):
        writer.write(request)
        return await reader.read()


def test_a_stalled_or_idle_connection_is_closed_but_a_slow_answer_is_awaited(monkeypatch):
    monkeypatch.setattr(protocol, "SILENT_SECONDS", 0.1)
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n"
    assert asyncio.run(exchange(head[:20])) == asyncio.run(exchange(head)) == b""
    pipelined = asyncio.run(exchange(head + b"hello" + head + b"again"))
    assert b"\r\n\r\nhelloHTTP/1.1 200" in pipelined and pipelined.endswith(b"\r\n\r\nagain")


@pytest.mark.parametrize(
    "body", [b"Content-Length: 5\r\n\r\nhello", b"Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n"]
)
def test_an_offer_of_http2_is_declined_and_the_body_is_read(body):
    offer = b"POST / HTTP/1.1\r\nHost: localhost\r\nUpgrade: h2c\r\nConnection: Upgrade, %s\r\n"
    answers = asyncio.run(exchange(offer % b"HTTP2-Settings" + body + offer % b"close" + body))
    assert answers.count(b"HTTP/1.1 200") == answers.count(b"\r\n\r\nhello") == 2


@pytest.mark.parametrize("streamed", [False, True])
def test_a_client_that_stops_reading_is_dropped(monkeypatch, streamed):
    monkeypatch.setattr(protocol, "SILENT_SECONDS", 0.1)
    response = StreamingResponse([bytes(2**20)] * 32) if streamed else PlainTextResponse(bytes(2**25))

    async def received_after_a_stall():
        async with connected(response) as (reader, writer, state):
            writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            await reader.readline()
            while state.connections or state.tasks:  # which a shutdown waits for
                await asyncio.sleep(0.02)
            return len(await reader.read())

    assert asyncio.run(received_after_a_stall()) < 2**25


@pytest.mark.parametrize(
    ("sent", "status", "code"),
    [
        (b"hello\r\n", 400, "bad_request"),
        (b"GET /?%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % (b"x" * 70_000), 414, "url_too_long"),
        (ENDLESS_HEADER, 431, "headers_too_long"),
        ((CHUNKED + b"0\r\nName: ").ljust(2**20 + 1, b"x"), 431, "headers_too_long"),
        (b"CONNECT / HTTP/1.1\r\nHost: localhost\r\n\r\n", 400, "bad_request"),
    ],
    ids=["not HTTP", "URL", "headers", "trailers", "tunnel"],
)
def test_what_cannot_be_parsed_gets_a_problem_too(sent, status, code):
    head, body = asyncio.run(exchange(sent)).split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d" % status)
    assert b"application/problem+json" in head and b"date: today" in head
    assert json.loads(body)["code"] == code
