"""Finds the `stepgate` binary, and keeps a private server running for this process."""

import json
import logging
import os
import selectors
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ._errors import GateUnavailable, StartupError

log = logging.getLogger("stepgate_sdk")

_START_SECONDS = 60
_STOP_SECONDS = 5

# A fork during `Popen` would give the child pipes that it does not know of, and so never closes.
_spawning = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_spawning.acquire,
        after_in_parent=_spawning.release,
        after_in_child=_spawning.release,
    )


def find_binary() -> str:
    """Look in `STEPGATE_BIN`, then among this distribution's files, then on `PATH`."""
    if named := os.environ.get("STEPGATE_BIN"):
        return str(Path(shutil.which(named) or named).absolute())
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("stepgate-sdk") or ():
            if file.name == "stepgate" and (path := Path(file.locate())).is_file():
                return str(path.resolve())
    if found := shutil.which("stepgate"):
        return str(Path(found).absolute())
    raise StartupError(
        "The `stepgate` program was not found. Install the wheel that holds it, "
        "put it on PATH, or name it in STEPGATE_BIN."
    )


class PrivateServer:
    """A `stepgate serve --private` that ends when this process closes its stdin, or dies."""

    def __init__(
        self, config: str | os.PathLike[str] | None, db: str | os.PathLike[str] | None
    ) -> None:
        self._argv = [find_binary()]
        if config is not None:
            self._argv += ["--config", os.fspath(config)]
        if db is not None:
            self._argv += ["--db", os.fspath(db)]
        self._argv += ["serve", "--private"]
        # A later start must find the same config and the same database.
        self._folder = Path.cwd()
        self._environment = dict(os.environ)
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._socket = ""
        self._closed = False
        self.command = ""
        """The shell command that reaches this server's database."""
        self.socket_path()

    def socket_path(self) -> str:
        """Give the path to connect to, first starting the server if it is not running."""
        with self._lock:
            if self._closed:
                raise GateUnavailable("The gate has been closed.")
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._start()
            return self._socket

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def after_fork(self) -> None:
        """Let go of the parent's server, so that it ends with the parent."""
        self._lock = threading.Lock()
        process, self._process, self._socket = self._process, None, ""
        if process and process.stdin:
            process.stdin.close()
            process.returncode = 0  # It is not this process's child to wait for.

    def _start(self) -> None:
        with tempfile.TemporaryFile() as stderr:
            try:
                hello = self._spawn(stderr.fileno())
            except OSError as error:
                raise StartupError(f"{self._argv[0]} could not be started: {error}") from error
            except BaseException:
                self._stop()
                raise
            stderr.seek(0)
            said = stderr.read().decode(errors="replace").strip()
        try:
            fields = json.loads(hello)
            self._socket, self.command = fields["socket"], fields["command"]
        except (ValueError, KeyError, TypeError):
            self._stop()
            raise StartupError(said or f"{self._argv[0]} did not start serving.") from None
        if said:
            log.warning("%s", said)

    def _spawn(self, stderr: int) -> bytes:
        """Start the server and give its first line, which is empty if it ended first."""
        with _spawning:
            self._process = process = subprocess.Popen(
                self._argv,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=self._folder,
                env=self._environment,
                # Ctrl-C must leave the server running, so that it can be told the outcome.
                start_new_session=True,
            )
        assert process.stdout
        with process.stdout as stdout, selectors.DefaultSelector() as selector:
            selector.register(stdout, selectors.EVENT_READ)
            return stdout.readline() if selector.select(_START_SECONDS) else b""

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        if self._socket:
            # A server that was killed has left these behind.
            socket, self._socket = Path(self._socket), ""
            with suppress(OSError):
                socket.unlink()
                socket.parent.rmdir()
