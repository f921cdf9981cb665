"""A store in a directory or on S3. A test that takes `place` runs once over each."""

import base64
import random
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pytest

from cluster_support import at_once
from harness import Client, RpcError, Server, need, run, wait_for
from s3_support import Store
from store_reader import Manifest
from store_support import Ledger, flipped, store_files

LOOPBACK = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]
BRISK = ["--head-age", "200ms"]  # the chores follow it

only_directory = pytest.mark.parametrize("place", ["directory"], indirect=True)
only_s3 = pytest.mark.parametrize("place", ["s3"], indirect=True)


class Place:
    """Its objects are named as in a bucket. `serve` is the fixture."""

    is_s3 = False

    def __init__(self, serve: Callable[..., Server], flags: list[object], env: Mapping[str, str]):
        self._serve, self.flags, self.env = serve, flags, env

    def keys(self, prefix: str = "") -> list[str]:
        raise NotImplementedError

    def read(self, key: str) -> bytes:
        raise NotImplementedError

    def write(self, key: str, content: bytes) -> None:
        raise NotImplementedError

    def remove(self, key: str) -> None:
        raise NotImplementedError

    def serve(self, *flags: object, env: Mapping[str, str] | None = None, **options: Any) -> Server:
        return self._serve(*self.flags, *flags, env={**self.env, **(env or {})}, **options)

    def serve_tidied(self, *flags: object) -> Server:
        """Once it has applied the retention, which it does before it writes the checkpoint."""
        self.remove("checkpoint")
        server = self.serve(*flags)
        wait_for(lambda: self.keys("checkpoint"), "the first upkeep")
        return server

    def refusal(self, *flags: object, status: int = 1) -> str:
        """What a server says that does not start."""
        args = [*self.flags, *([] if "--http" in flags else LOOPBACK), *flags]
        return str(run("serve", *args, env=self.env, status=status, timeout=30).stderr)

    def admin(self, *args: object, status: int | None = 0, on: Server | None = None) -> Any:
        where = ["--url", on.url] if on else self.flags
        return run("admin", *args, *where, env=self.env, status=status)

    def fill(self, ledger: Ledger, days: Iterable[int], *flags: object, **options: Any) -> set[int]:
        """Leaves a new block for each of the days, and no log. Gives the new profiles."""
        server = self.serve(*flags, **options)
        numbers = push_days(ledger, server, days)
        server.stop()
        self.end_grace()
        return numbers

    def check(self, ledger: Ledger, *flags: object) -> None:
        """A new server has just what the ledger says, and the store is sound."""
        server = self.serve(*flags)
        ledger.check(server)
        server.stop()
        self.admin("verify")

    def manifest(self) -> Manifest:
        return Manifest(self.read("manifest"))

    def live(self) -> list[str]:
        """The blocks, oldest first."""
        blocks = sorted(self.manifest().blocks, key=lambda block: block.earliest)
        return [f"blocks/{block.id.hex()}.block" for block in blocks]

    def aside(self, reason: str) -> list[str]:
        """The ids, in hex."""
        return [item.id.hex() for item in self.manifest().asides if item.reason == reason]

    def backup(self, prefix: str = "") -> dict[str, bytes]:
        return {key: self.read(key) for key in self.keys(prefix)}

    def restore(self, backup: Mapping[str, bytes]) -> None:
        for key, content in backup.items():
            self.write(key, content)

    def end_grace(self) -> None:
        """Removes what the manifest does not mention, as S3 keeps that for a while."""
        names = self.manifest().mentioned
        for key in self.keys():
            if "/" in key and not any(name.hex() in key for name in names):
                self.remove(key)

    def flip_a_bit(self, key: str, at: int) -> None:
        self.write(key, flipped(self.read(key), at))


class Directory(Place):
    def __init__(self, serve: Callable[..., Server], path: Path):
        super().__init__(serve, ["--data", path], {})
        self.path = path

    def keys(self, prefix: str = "") -> list[str]:
        files = [*store_files(self.path), *self.path.glob("checkpoint")]
        names = (str(path.relative_to(self.path)) for path in files)
        return sorted(name for name in names if name.startswith(prefix))

    def read(self, key: str) -> bytes:
        return (self.path / key).read_bytes()

    def write(self, key: str, content: bytes) -> None:
        (self.path / key).parent.mkdir(exist_ok=True)
        (self.path / key).write_bytes(content)

    def remove(self, key: str) -> None:
        (self.path / key).unlink(missing_ok=True)


class Bucket(Place):
    is_s3 = True

    def __init__(self, serve: Callable[..., Server], s3: Store):
        self.s3, self.url = s3, s3.new_bucket()
        super().__init__(serve, ["--bucket", self.url], s3.env)

    def _ask(self, method: str, key: str, body: bytes = b"") -> None:
        reply = self.s3.on_object(method, self.url, key, body)
        assert reply.status < 300, reply.body

    def keys(self, prefix: str = "") -> list[str]:
        return sorted(key for key in self.s3.keys(self.url) if key.startswith(prefix))

    def read(self, key: str) -> bytes:
        return self.s3.get(self.url, key)

    def write(self, key: str, content: bytes) -> None:
        self._ask("PUT", key, content)

    def remove(self, key: str) -> None:
        self._ask("DELETE", key)


def released() -> Path:
    """The first release, which writes format 1."""
    return Path(need("fornax-b05d00e", "./dev test builds it, if the git history has b05d00e"))


def push_days(ledger: Ledger, client: Client, days: Iterable[int]) -> set[int]:
    return set(at_once(lambda days_before: ledger.push(client, days_before), list(days)))


def bulk(size: int, seed: int = 0) -> dict[str, int]:
    """Stacks that take about so many bytes in a block."""
    noise = random.Random(seed)
    return {base64.b64encode(noise.randbytes(750)).decode(): 1 for _ in range(size // 750)}


def failure(attempt: Callable[[], object]) -> RpcError | None:
    try:
        attempt()
    except RpcError as error:
        return error
    return None


def wait_for_all(ledger: Ledger, client: Client) -> None:
    """While blocks are on their way back, a query fails."""
    wait_for(lambda: not failure(lambda: ledger.read(client)), "an answer")
    ledger.check(client)


def is_lost(read: Callable[[], object]) -> bool:
    error = failure(read)
    assert not error or error.code == "data_loss", error
    return error is not None
