"""The pods of a cluster, as processes on loopback over one place in an object store."""

import contextlib
import itertools
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import FORNAX, Server, free_port, missing, need, run, wait_for
from s3_support import Proxy, Request, Response, Store

SHARES = "fornax_peer_shares_total"

_hosts = itertools.cycle(range(2, 250))


def new_address() -> str:
    """One that stays free while its pod is down, as connections take their ports on 127.0.0.1."""
    return f"127.0.0.{next(_hosts)}:{free_port()}"


def wait_until_ready(*pods: Server) -> None:
    wait_for(lambda: all(pod.get("/ready").status == 200 for pod in pods), "pods to be ready")


def at_once(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """A writer commits four times a second, so pushes in a row would be slow."""
    with ThreadPoolExecutor(64) as pool:
        return list(pool.map(work, items))


@contextlib.contextmanager
def frozen(pod: Server) -> Iterator[None]:
    pod.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, pod.process.pid, os.WSTOPPED)  # its threads run on until they all stop
        yield
    finally:
        pod.process.send_signal(signal.SIGCONT)


def with_hosts(path: Path) -> list[str]:
    """A prefix that gives a command `path` for its /etc/hosts, and so a DNS of our own."""
    script = 'mount --bind "$0" /etc/hosts && exec "$@"'
    prefix = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", script, str(path)]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        missing("this user cannot make a mount namespace")
    return prefix


class Hold:
    """Keeps the proxy's next requests that match on their way, until the `with` block ends."""

    def __init__(self, proxy: Proxy, pattern: str, times: float = 1):
        self._proxy = proxy
        self._caught, self._released = threading.Event(), threading.Event()
        proxy.inject(pattern, self._delay, times)

    def _delay(self, request: Request) -> Response:
        self._caught.set()
        self._released.wait(120)
        return self._proxy.store.send(request)

    def wait(self) -> None:
        assert self._caught.wait(60), "no such request came"

    def __enter__(self) -> "Hold":
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()


class Cluster:
    """`serve` is the fixture. `flags` go to every pod, before its own. New pods run `program`."""

    def __init__(
        self, serve: Callable[..., Server], s3: Store, *flags: object, bucket: str | None = None
    ):
        self._serve, self._s3, self._flags = serve, s3, flags
        self.bucket = bucket or s3.new_bucket()
        self.program = FORNAX

    def pod(self, role: str, *flags: object, via: Proxy | None = None, grpc: str = "") -> Server:
        env = {
            "FORNAX_HTTP": new_address(),
            "FORNAX_GRPC": grpc or new_address(),
            **(via or self._s3).env,
        }
        args = ["--bucket", self.bucket, "--role", role, *self._flags, *flags]
        pod = self._serve(*args, env=env, program=self.program)
        wait_until_ready(pod)
        return pod

    def queriers(self, *flags: object, via: Mapping[int, Proxy] | None = None) -> list[Server]:
        """Three that share every query. `via` has the proxies of some, by their place."""
        addresses = [new_address() for _ in range(3)]
        sharing = ["--peers", ",".join(addresses), "--fanout-samples", 1]
        return [
            self.pod("querier", *sharing, *flags, via=(via or {}).get(i), grpc=address)
            for i, address in enumerate(addresses)
        ]

    def keys(self, prefix: str) -> set[str]:
        return {key for key in self._s3.keys(self.bucket) if key.startswith(prefix)}

    def get(self, key: str) -> bytes:
        return self._s3.get(self.bucket, key)

    def verify(self) -> None:
        run("admin", "verify", "--bucket", self.bucket, env=self._s3.env)
