"""What the suites on S3 run: SeaweedFS, and fornax's processes, each behind a delay of its own."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cluster_support import new_address
from harness import FORNAX, Client, wait_for
from harness.program import environment
from on_s3.traffic import Link, Traffic
from s3_support import Seaweed
from target import Peer

MEMORY_LIMIT = "2GiB"


@dataclass
class Options:
    """As `./dev bench --help` describes them."""

    peer: Peer | None
    services: int
    live_seconds: int
    join_seconds: int
    follow_seconds: int
    month_days: int
    month_pods: int
    month_keep: Path | None
    patience: int


class NotReady(Exception):
    pass


@contextlib.contextmanager
def s3_server(scratch: Path) -> Iterator[Seaweed]:
    (scratch / "s3").mkdir()
    s3 = Seaweed(scratch / "s3")
    try:
        wait_for(s3.is_ready, "SeaweedFS", timeout=120)
        yield s3
    finally:
        s3.stop()


def peer_variables(link: Link, url: str, scratch: Path) -> dict[str, str]:
    """For the command that starts the peer, with its data at `url`."""
    bucket, prefix = url.removeprefix("s3://").split("/")
    place = {"PEER_BUCKET": bucket, "PEER_PREFIX": prefix}
    return {**link.env, **place, "PEER_DIRECTORY": tempfile.mkdtemp(dir=scratch)}


class Pod(Client):
    """A process that has just turned ready, after `startup` seconds. The harness's Server polls
    too seldom to measure that time."""

    def __init__(self, link: Link, flags: list[object], patience: float):
        http = new_address()
        super().__init__(f"http://{http}")
        self.link = link
        self._log = tempfile.TemporaryFile("a+", errors="replace")
        command = [FORNAX, "serve", "--http", http, "--grpc", "127.0.0.1:0", *flags]
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env=environment(link.env),
        )
        try:
            self._wait_until_ready(began + patience)
        except BaseException:
            self.kill()
            raise
        self.startup = time.perf_counter() - began

    def _wait_until_ready(self, deadline: float) -> None:
        while (left := deadline - time.perf_counter()) > 0 and self.process.poll() is None:
            with contextlib.suppress(OSError):
                if self.request("GET", "/ready", timeout=left).status == 200:
                    return
            time.sleep(0.005)
        raise NotReady(f"it did not turn ready: {self._last_words()}")

    def _last_words(self) -> str:
        self._log.seek(0)
        return self._log.read().strip().rpartition("\n")[2][:300]

    def stop(self) -> tuple[float, Traffic]:
        """Lets it seal its log and exit. Returns the CPU time and traffic of its whole life."""
        os.kill(self.process.pid, signal.SIGTERM)
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        if self.process.returncode:
            raise RuntimeError(f"exit status {self.process.returncode}: {self._last_words()}")
        return usage.ru_utime + usage.ru_stime, self.link.traffic()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()


@contextlib.contextmanager
def running_pod(s3: Seaweed, flags: list[object], patience: float) -> Iterator[Pod]:
    """A pod behind a link of its own. It is killed at the end, unless it was stopped."""
    with Link(s3.port) as link:
        pod = Pod(link, flags, patience)
        try:
            yield pod
        finally:
            pod.kill()


class Store:
    """An empty place in S3. `flags` go to each of its pods."""

    def __init__(self, s3: Seaweed, options: Options, *flags: object):
        self.s3, self.patience, self._flags = s3, options.patience, flags
        self.url = s3.new_bucket()

    def pod(self, role: str, memory: str = MEMORY_LIMIT) -> contextlib.AbstractContextManager[Pod]:
        flags = ["--bucket", self.url, "--role", role, "--memory-limit", memory, *self._flags]
        return running_pod(self.s3, flags, self.patience)
