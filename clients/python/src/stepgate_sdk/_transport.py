"""Sends requests to the gate over pooled connections, and retries them for a short time."""

import http.client
import json
import re
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from ._errors import GateUnavailable, RequestRejected
from ._server import PrivateServer

Answer = dict[str, Any]

MAX_WAIT_SECONDS = 25.0
"""The longest that one request is held. Proxies often cut a silent request at 30 seconds."""

# The server closes a connection that has been idle for 10 seconds.
_IDLE_SECONDS = 8.0
_TRY_AGAIN = frozenset({408, 429, 500, 502, 503, 504})
_USUAL_HEAD = re.compile(rb"http/1\.1 200 .*\r\ncontent-length: (\d+)\r\n", re.DOTALL)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class Transport:
    """A thread-safe client of the API. Every request that it is given must be safe to repeat."""

    def __init__(
        self,
        connect: Callable[[], http.client.HTTPConnection],
        timeout: float,
        host: str = "localhost",
        prefix: str = "",
        token: str | None = None,
    ) -> None:
        self.timeout = timeout
        self._connect = connect
        self._prefix = f"{prefix}/api/v1/"
        self._headers = f"Host: {host}\r\nContent-Type: application/json\r\n"
        if token is not None:
            self._headers += f"Authorization: Bearer {token}\r\n"
        # A deque's appends and pops are atomic, so the pool needs no lock.
        self._idle: deque[tuple[http.client.HTTPConnection, float]] = deque()
        self._closed = False

    @classmethod
    def private(cls, server: PrivateServer, timeout: float) -> "Transport":
        return cls(lambda: _UnixConnection(server.socket_path()), timeout)

    @classmethod
    def remote(cls, url: str, token: str | None, timeout: float) -> "Transport":
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("The gate's URL must begin with http:// or https:// and a host.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("The gate's URL may have no user, query or fragment. Use `token=`.")
        token = (token or "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("A gate at a URL needs `token=`: one line, from `stepgate token`.")
        host, secure = parts.hostname, parts.scheme == "https"
        port = parts.port or (443 if secure else 80)
        context = ssl.create_default_context() if secure else None

        def connect() -> http.client.HTTPConnection:
            if context:
                return http.client.HTTPSConnection(host, port, context=context)
            return http.client.HTTPConnection(host, port)

        authority = parts.netloc.encode("idna").decode()
        return cls(connect, timeout, authority, quote(parts.path.rstrip("/"), safe="/%:@"), token)

    def request(
        self,
        path: str,
        body: bytes | None = None,
        *,
        traceparent: str | None = None,
        held: float = 0,
        timeout: float | None = None,
        retry: bool = True,
    ) -> Answer:
        """POST `body`, or GET without one. `held` is how long the server may hold the request."""
        timeout = self.timeout if timeout is None else timeout
        deadline = None
        pause = 0.0
        while True:
            started = time.monotonic()
            try:
                status, data = self._exchange(path, body, traceparent, timeout + held)
            except ssl.SSLCertVerificationError as error:
                raise GateUnavailable(f"The gate's certificate is not trusted: {error}") from None
            except (OSError, http.client.HTTPException) as error:
                problem = str(error) or type(error).__name__
                # Whatever broke this connection has probably broken the idle ones too.
                self.drop_connections()
            else:
                if status not in _TRY_AGAIN:
                    return _parse(status, data)
                problem = _problem(status, data)[0]
            now = time.monotonic()
            if deadline is None:
                deadline = min(now, started + held) + timeout
            if not retry or now + pause >= deadline:
                raise GateUnavailable(f"The gate could not be reached: {problem}")
            time.sleep(pause)
            pause = min(pause * 2 + 0.02, 0.5)

    def drop_connections(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def close(self) -> None:
        self._closed = True
        self.drop_connections()

    def _exchange(
        self, path: str, body: bytes | None, traceparent: str | None, timeout: float
    ) -> tuple[int, bytes]:
        # One write of a ready-made head costs far less than `HTTPConnection.request`.
        method = "GET" if body is None else "POST"
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n{self._headers}"
        if body is not None:
            head += f"Content-Length: {len(body)}\r\n"
        if traceparent:
            head += f"traceparent: {traceparent}\r\n"
        connection = self._take()
        try:
            if connection.sock is None:
                connection.timeout = timeout
                connection.connect()
            elif connection.sock.gettimeout() != timeout:
                connection.sock.settimeout(timeout)
            # A server that refuses a long body may answer and hang up before it has read it all.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.sock.sendall(f"{head}\r\n".encode() + (body or b""))
            status, data, reusable = _read(connection.sock)
        except BaseException:
            connection.close()
            raise
        if reusable and not self._closed:
            self._idle.append((connection, time.monotonic()))
        else:
            connection.close()
        return status, data

    def _take(self) -> http.client.HTTPConnection:
        if self._closed:
            raise GateUnavailable("The gate has been closed.")
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if time.monotonic() - since < _IDLE_SECONDS:
                    return connection
                connection.close()
        return self._connect()


def _read(sock: socket.socket) -> tuple[int, bytes, bool]:
    """Give a response's status and body, and whether the connection can be used again."""
    with http.client.HTTPResponse(sock) as response:
        # Parsing headers is most of a request's cost, so skip it for the usual answer: a plain
        # success that has arrived whole.
        head, end, body = response.fp.peek().partition(b"\r\n\r\n")
        head = head.lower() + end
        usual = _USUAL_HEAD.match(head)
        plain = end and b"\nconnection:" not in head and b"\ntransfer-encoding:" not in head
        if usual and plain and int(usual[1]) == len(body):
            return 200, body, True
        response.begin()
        return response.status, response.read(), response.status == 200 and not response.will_close


def _parse(status: int, data: bytes) -> Answer:
    if status != 200:
        text, code = _problem(status, data)
        raise RequestRejected(f"The gate rejected the request: {text}", status, code)
    try:
        answer = json.loads(data)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        raise GateUnavailable("The answer is not a gate's. Check the URL.")
    return answer


def _problem(status: int, data: bytes) -> tuple[str, str | None]:
    """Give an error's text and code. A body that is not the gate's might echo the token."""
    try:
        problem = json.loads(data)
        return problem["message"], problem["code"]
    except (ValueError, KeyError, TypeError):
        return f"HTTP status {status}", None
