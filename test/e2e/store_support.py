"""Numbered profiles, and a ledger of which of them a server must have."""

import ctypes
import http.client
import os
import random
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import Client, RpcError, now_ms

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
PODS = 3

# Of the stores in test/data.
KEPT_FLAGS = ["--multi-tenant", "--retention", "0"]
KEPT_MIDNIGHT = 1_796_083_200_000


def objects(data: Path, folder: str) -> list[Path]:
    return sorted(data.glob(f"{folder}/*"))


def store_files(data: Path) -> list[Path]:
    return sorted(path for path in [data / "manifest", *data.glob("*/**/*")] if path.is_file())


def flipped(content: bytes, at: int, bit: int = 2) -> bytes:
    changed = bytearray(content)
    changed[at] ^= 1 << bit
    return bytes(changed)


def flip_a_bit(path: Path, at: int) -> None:
    path.write_bytes(flipped(path.read_bytes(), at))


def crc32c(content: bytes) -> bytes:
    """High byte first, as both GCS and Pyroscope have it."""
    crc: int = ctypes.CDLL("libisal.so.2").crc32_iscsi(bytes(content), len(content), -1)
    return (~crc & 0xFFFFFFFF).to_bytes(4, "big")


def setting(name: str, default: int) -> int:
    return int(os.environ.get(name, default))


class Ledger:
    """Profile n has a stack of its own with the value 1, and adds n to one that all share.

    Its time is in the first two hours of a day, yesterday by default. Any thread.
    """

    def __init__(self) -> None:
        self.midnight = now_ms() // DAY_MS * DAY_MS - DAY_MS
        self.times: dict[int, int] = {}
        self.stored: set[int] = set()
        self.in_doubt: set[int] = set()
        self._lock = threading.Lock()

    def push(self, client: Client, days_before: int = 0) -> int:
        with self._lock:
            n = len(self.times) + 1
            offset = random.Random(n).randrange(2 * HOUR_MS)
            self.times[n] = self.midnight - days_before * DAY_MS + offset
        self.send(client, n)
        return n

    def send(self, client: Client, n: int) -> None:
        with self._lock:
            self.in_doubt |= {n} - self.stored
        stacks = {f"main;own;p{n}": 1, "main;shared": n}
        client.push(stacks, labels={"pod": str(n % PODS)}, time_ms=self.times[n])
        with self._lock:
            self.stored.add(n)
            self.in_doubt.discard(n)

    def push_while(self, client: Client, going: Callable[[], bool]) -> None:
        """Or until the server is gone."""
        try:
            while going():
                self.push(client)
        except (OSError, http.client.HTTPException):
            pass

    def refuses(self, client: Client) -> RpcError | None:
        try:
            self.push(client)
        except RpcError as error:
            return error
        return None

    def read(self, client: Client, days_before: int | None = None) -> set[int]:
        """Those that the server has, each of them whole and once."""
        start = 1 if days_before is None else self.midnight - days_before * DAY_MS
        end = now_ms() if days_before is None else start + DAY_MS - 1
        stacks = client.stacks(start=start, end=end)
        shared = stacks.pop("main;shared", 0)
        found = {int(stack.removeprefix("main;own;p")) for stack in stacks}
        assert set(stacks.values()) <= {1} and shared == sum(found)
        return found

    def check(self, client: Client) -> None:
        """Learns what became of those in doubt."""
        found = self.read(client)
        assert found - self.in_doubt == self.stored
        self.stored, self.in_doubt = found, set()

    def forget(self, numbers: Iterable[int]) -> None:
        self.stored -= set(numbers)
