import asyncio

import uvicorn
from starlette.responses import PlainTextResponse
from uvicorn.server import ServerState

from ridgebeam.api import protocol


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


def test_a_stalled_request_is_dropped_but_a_slow_answer_is_not(monkeypatch):
    monkeypatch.setattr(protocol, "STALL_SECONDS", 0.1)
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 5\r\n\r\n"
    assert asyncio.run(exchange(head[:20])) == asyncio.run(exchange(head)) == b""
    assert asyncio.run(exchange(head + b"hello")).endswith(b"\r\n\r\nhello")
