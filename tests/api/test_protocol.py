import asyncio
import json

import pytest
import uvicorn
from starlette.responses import PlainTextResponse
from uvicorn.server import ServerState

from ridgebeam.api import protocol

ENDLESS_HEADER = b"GET / HTTP/1.1\r\nName: ".ljust(2**20 + 1, b"x")


async def slow_echo(scope, receive, send):
    message = await receive()
    await asyncio.sleep(0.3)
    await PlainTextResponse(message.get("body", b""))(scope, receive, send)


async def exchange(request):
    """All that the server sends until it closes the connection."""
    config = uvicorn.Config(slow_echo, log_config=None, ws="none")
    listener = await asyncio.get_running_loop().create_server(
        lambda: protocol.Protocol(config, ServerState(), {}), "127.0.0.1", 0
    )
    async with listener, asyncio.timeout(60):
        reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
        writer.write(request)
        received = await reader.read()
        writer.close()
        return received


def test_a_stalled_or_idle_connection_is_closed_but_a_slow_answer_is_awaited(monkeypatch):
    monkeypatch.setattr(protocol, "SILENT_SECONDS", 0.1)
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n"
    assert asyncio.run(exchange(head[:20])) == asyncio.run(exchange(head)) == b""
    pipelined = asyncio.run(exchange(head + b"hello" + head + b"again"))
    assert b"\r\n\r\nhelloHTTP/1.1 200" in pipelined and pipelined.endswith(b"\r\n\r\nagain")


@pytest.mark.parametrize(
    "sent",
    [b"hello\r\n", b"GET /?%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % (b"x" * 70_000), ENDLESS_HEADER],
    ids=len,
)
def test_what_cannot_be_parsed_gets_a_problem_too(sent):
    head, body = asyncio.run(exchange(sent)).split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400") and b"application/problem+json" in head
    assert json.loads(body)["code"] == "bad_request"
