"""A `fornax serve` process on loopback."""

import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from .client import Client
from .program import FORNAX, SANITIZER_REPORT, environment

T = TypeVar("T")

# The line that says where it listens, in either log format.
SERVING = re.compile(r'serving\W+url\W+(\w+://([^\s"]+))\W+grpc[=":]+([^\s"]+)[^\n]*\n')


def wait_for(attempt: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """The first result of `attempt` that is true."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result


def free_port() -> int:
    """For a program that cannot take port 0, or must be named before it starts."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Server(Client):
    """Runs in `directory`, so that by default its data is in `directory`/data.

    `url` is the HTTP port's; `http` and `grpc` are HOST:PORT. The ports are chosen by the system,
    anew on each start, unless the flags name them. `prefix` is a command that execs the server.
    """

    def __init__(
        self,
        directory: Path,
        *args: object,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
        program: Path = FORNAX,
    ):
        super().__init__("")
        self.directory = directory
        self.data = directory / "data"
        self.args = [str(arg) for arg in args]
        self.env = {"FORNAX_HTTP": "127.0.0.1:0", "FORNAX_GRPC": "127.0.0.1:0", **(env or {})}
        self.program, self._prefix = program, prefix
        self.http = self.grpc = ""
        self._log = directory / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def process(self) -> "subprocess.Popen[bytes]":
        assert self._process, "the server is not running"
        return self._process

    @property
    def log(self) -> str:
        """Standard error, since the last start."""
        return self._log.read_text(errors="replace")

    def memory(self, figure: str) -> int:
        """In bytes: "VmRSS" is what is resident now, and "VmHWM" the most that was."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{figure}:")[1].split()[0]) * 1024

    def start(self) -> "Server":
        assert not self._process, "the server is running already"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*self._prefix, str(self.program), "serve", *self.args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=environment(self.env),
            )
        self.url, self.http, self.grpc = wait_for(self._serving, "the server to start").groups()
        return self

    def _serving(self) -> re.Match[str] | None:
        status = self.process.poll()
        if status is not None:
            self._process = None
            raise AssertionError(f"the server exited with {status}:\n{self.log}")
        return SERVING.search(self.log)

    def _end(self, how: signal.Signals, expected: int) -> None:
        process, self._process = self._process, None
        if not process:
            return
        process.send_signal(how)
        process.send_signal(signal.SIGCONT)  # a test may have frozen it
        try:
            process.wait(60)
        finally:
            process.kill()
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert process.returncode == expected, f"exit status {process.returncode}:\n{self.log}"

    def stop(self) -> None:
        """SIGTERM; asserts a clean exit. Does nothing if it was stopped or killed before."""
        self._end(signal.SIGTERM, 0)

    def kill(self) -> None:
        """SIGKILL; asserts that it was still alive."""
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def restart(self) -> "Server":
        self.stop()
        return self.start()

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
