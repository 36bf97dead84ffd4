"""Serves the page on the loopback address, to that page alone.

A page asks for each frame once it has drawn the last, so a slow one is sent fewer, and one that
has stalled costs nothing. Nothing here touches an engine.
"""

import asyncio
import json
import logging
import queue
import secrets
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from importlib import resources
from pathlib import PurePath
from typing import Any

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from retick import RetickError

HOST = "127.0.0.1"

_MOST_REQUEST_BYTES = 4096
_MOST_QUEUED = 256
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'"


class Server:
    """`requests` holds what pages asked for, and None whenever one has begun to want a frame."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise RetickError(
                f"cannot listen on port {port}: {error.strerror}; choose another, or 0 for any",
                code="io_error",
            ) from None
        self.port: int = self._socket.getsockname()[1]
        # Other users of this machine can reach the port, but cannot guess this.
        self._root = f"/{secrets.token_urlsafe(12)}/"
        self.url = f"http://{HOST}:{self.port}{self._root}"
        self.requests: queue.Queue[dict[str, Any] | None] = queue.Queue(_MOST_QUEUED)
        self._hosts = [f"{name}:{self.port}" for name in (HOST, "localhost")]
        page = resources.files(__package__) / "page"
        self._files = {file.name: file.read_bytes() for file in page.iterdir() if file.is_file()}
        self._waiting: dict[ServerConnection, asyncio.Future[bytes]] = {}
        self._loop = asyncio.new_event_loop()
        self._closing = self._loop.create_future()
        self._latest: bytes | None = None
        self._thread = threading.Thread(target=self._run, name="retick-viewer", daemon=True)
        self._thread.start()

    @property
    def is_wanted(self) -> bool:
        """Whether some page waits for a frame."""
        return bool(self._waiting)

    def publish(self, frame: bytes) -> None:
        self._loop.call_soon_threadsafe(self._hand_out, frame)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.cancel)
            self._thread.join()

    def _run(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._serve())
        self._loop.close()

    async def _serve(self) -> None:
        quiet = logging.Logger("retick.viewer", logging.CRITICAL)
        async with serve(
            self._talk,
            sock=self._socket,
            process_request=self._admit,
            compression=None,
            max_size=_MOST_REQUEST_BYTES,
            ping_interval=None,
            open_timeout=2,
            logger=quiet,
        ) as server:
            try:
                await self._closing
            finally:
                # A stalled page would never finish a polite close.
                for connection in server.connections:
                    connection.transport.abort()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
        if len(hosts) != 1 or hosts[0] not in self._hosts:
            return connection.respond(HTTPStatus.FORBIDDEN, "This is not the viewer's host.\n")
        if origins not in ([], [f"http://{hosts[0]}"]):
            return connection.respond(HTTPStatus.FORBIDDEN, "This is not the viewer's page.\n")
        path = request.path.partition("?")[0]  # An editor's own browser may add a query.
        root, name = path[: len(self._root)], path[len(self._root) :]
        if not secrets.compare_digest(root.encode(errors="replace"), self._root.encode()):
            return connection.respond(HTTPStatus.FORBIDDEN, "Use the whole address as printed.\n")
        if name == "frames":
            return None
        if (name := name or "index.html") not in self._files:
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such file.\n")
        headers = {
            "Content-Type": f"{_TYPES[PurePath(name).suffix]}; charset=utf-8",
            "Content-Length": str(len(self._files[name])),
            "Content-Security-Policy": _POLICY,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
            "Connection": "close",
        }
        return Response(HTTPStatus.OK, "OK", Headers(headers), self._files[name])

    async def _talk(self, connection: ServerConnection) -> None:
        asked = asyncio.Event()
        sender = asyncio.create_task(self._send(connection, asked))
        try:
            async for text in connection:
                if text == "next":
                    asked.set()
                elif isinstance(request := _parsed(text), dict):
                    self._pass_on(request)
        except ConnectionClosed:
            pass
        finally:
            sender.cancel()
            self._waiting.pop(connection, None)

    async def _send(self, connection: ServerConnection, asked: asyncio.Event) -> None:
        sent = None
        with suppress(ConnectionClosed):
            while await asked.wait():
                asked.clear()
                if self._latest is None or self._latest is sent:
                    self._waiting[connection] = arrival = self._loop.create_future()
                    self._pass_on(None)
                    await arrival
                sent = self._latest
                assert sent is not None
                await connection.send(sent)

    def _hand_out(self, frame: bytes) -> None:
        self._latest = frame
        while self._waiting:
            self._waiting.popitem()[1].set_result(frame)

    def _pass_on(self, request: dict[str, Any] | None) -> None:
        with suppress(queue.Full):
            self.requests.put_nowait(request)


def _parsed(text: str | bytes) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
