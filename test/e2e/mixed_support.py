"""For test_mishaps_mixed.py: profiles, what a store must have of them, and where it keeps them."""

import itertools
import random
import struct
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness import Client, Stacks, build_pprof, now_ms, wire
from s3_support import Seaweed
from store_reader import INDEXED, PLAIN, Cursor, checksum, each_row, expand
from store_support import DAY_MS, store_files

RUDE = "rude"
HEADER = 56  # of a record in a log


@dataclass(eq=False)
class Profile:
    """No two have the same time, so that tells which of them a stored row is."""

    number: int
    tenant: str
    service: str
    time: int
    labels: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    total: int = 0

    def __repr__(self) -> str:
        return f"p{self.number}({self.tenant}/{self.service})"

    @property
    def stacks(self) -> Stacks:
        return {f"main;own;p{self.number}": 1, "main;shared": self.number}

    def send(self, server: Client) -> None:
        server.tenant(self.tenant).push(self.body, self.service, self.labels)


class Query(NamedTuple):
    tenant: str
    service: str | None = None
    day: int | None = None

    @property
    def selector(self) -> str:
        return f'{{service_name="{self.service}"}}' if self.service else "{}"

    @property
    def times(self) -> tuple[int, int]:
        if self.day is None:
            return now_ms() - 60 * DAY_MS, now_ms() + DAY_MS
        return self.day * DAY_MS, (self.day + 1) * DAY_MS - 1

    def takes(self, profile: Profile) -> bool:
        return (
            profile.tenant == self.tenant
            and self.service in (None, profile.service)
            and self.day in (None, profile.time // DAY_MS)
        )


class Model:
    """An answer must have all that is `kept`, may have what is `in_doubt`, and has nothing else."""

    def __init__(self) -> None:
        self.by_time: dict[int, Profile] = {}
        self.kept: set[Profile] = set()
        # Unanswered, or taken by damage. A replaced object may still have one, and bring it back.
        self.in_doubt: set[Profile] = set()

    def new(self, tenant: str, service: str, time: int) -> Profile:
        time = next(free for free in itertools.count(time) if free not in self.by_time)
        profile = self.by_time[time] = Profile(len(self.by_time) + 1, tenant, service, time)
        if tenant == RUDE:
            profile.labels = {"number": str(profile.number)}
        else:
            profile.labels = {"pod": str(profile.number % 2)}
            profile.body = build_pprof(profile.stacks, time_ms=time)
        return profile

    def acknowledge(self, profiles: Iterable[Profile]) -> None:
        self.kept |= set(profiles)
        self.in_doubt -= self.kept

    def doubt(self, profiles: set[Profile]) -> None:
        self.in_doubt |= profiles
        self.kept -= profiles

    def delete(self, query: Query) -> None:
        for profiles in (self.kept, self.in_doubt):
            profiles -= set(filter(query.takes, profiles))

    def read(self, server: Client, query: Query) -> set[Profile]:
        """Those that the answer has, each of them whole and once."""
        known = {p.number: p for p in self.by_time.values() if query.takes(p)}
        client, (start, end) = server.tenant(query.tenant), query.times
        if query.tenant == RUDE:  # its flame graph might not fit in memory
            more = {"start": start, "end": end, "step": 86400, "groupBy": ["number"]}
            answer = client.select("SelectSeries", query.selector, **more)
            totals = {
                int(one["labels"][0]["value"]): sum(float(p["value"]) for p in one["points"])
                for one in answer.get("series", [])
            }
            assert totals == {n: known[n].total for n in totals}, query
            return {known[n] for n in totals}
        stacks = client.stacks(query.selector, start=start, end=end)
        found = {p for n, p in known.items() if f"main;own;p{n}" in stacks}
        whole = sum((Counter(p.stacks) for p in found), Counter())
        wrong = set(stacks.items()) ^ set(whole.items())
        assert not wrong, f"{query} counts something twice or in part: {sorted(wrong)}"
        return found


# The rude tenant's profiles. Each sample is worth 1.

NAMES = ["", "cpu", "nanoseconds", "key"]
FUNCTIONS = [f"f{i}" for i in range(100)]  # so that a location is one byte


def fill(profile: Profile, samples: list[bytes], names=FUNCTIONS, texts=(), size=0) -> None:
    """`texts` are numbered after NAMES. An unused one pads the profile to `size`."""
    first, message = len(NAMES) + len(texts), wire.message
    parts = [wire.field(1, message(1, 2)), wire.field(11, message(1, 2)), wire.field(12, 1)]
    parts += [wire.field(9, profile.time * 10**6)]
    encoded = {sample: wire.field(2, sample + b"\x10\x01") for sample in set(samples)}
    parts += [encoded[sample] for sample in samples]
    for i in range(1, len(names) + 1):
        parts += [wire.field(4, wire.field(1, i) + wire.field(4, message(i)))]
        parts += [wire.field(5, message(i, first + i - 1))]
    body = b"".join(parts + [wire.field(6, text) for text in [*NAMES, *texts, *names]])
    if size:
        room = size - len(body)
        body += wire.field(6, "x" * (room - 1 - len(wire.varint(room))))
    profile.body, profile.total = body, len(samples)


def stack(locations: bytes) -> bytes:
    return wire.field(1, locations)


def with_labels(profile: Profile, labels: dict[str, str]) -> None:
    profile.labels |= labels
    fill(profile, [stack(b"\x01")])


# By the flag that limits it: that limit, and what makes a profile of such a measure.
LIMITS: dict[str, tuple[int, Callable[[Profile, int], None]]] = {
    "samples": (150_000, lambda p, n: fill(p, [stack(b"\x01")] * n)),
    "frames": (8192, lambda p, n: fill(p, [stack(b"\x01" * n)])),
    "labels": (128, lambda p, n: with_labels(p, {f"l{i}": "x" for i in range(n - 3)})),
    "label-size": (16 << 10, lambda p, n: with_labels(p, {"long": "x" * n})),
    "profile-size": (8 << 20, lambda p, n: fill(p, [stack(b"\x01")], size=n)),
}


def deep_stacks(profile: Profile, count: int) -> None:
    frames = random.Random(profile.number).randbytes(60 * count)
    frames = frames.translate(bytes(1 + i % len(FUNCTIONS) for i in range(256)))
    fill(profile, [stack(frames[i : i + 60]) for i in range(0, len(frames), 60)])


def long_names(profile: Profile, count: int) -> None:
    names = [random.Random(i).randbytes(5000).hex() for i in range(count)]
    fill(profile, [stack(wire.varint(i + 1)) for i in range(count)], names)


def label_values(profile: Profile, count: int) -> None:
    labels = [wire.field(3, wire.message(3, len(NAMES) + i)) for i in range(count)]
    values = [f"{profile.number}-{i}" for i in range(count)]
    fill(profile, [stack(b"\x01") + label for label in labels], texts=values)


# With a count, for each MiB of the memory limit, that is too heavy or nearly so.
HEAVY = {deep_stacks: 400, long_names: 12, label_values: 500}


class Directory:
    is_shared = False

    def __init__(self, path: Path):
        self._path = path
        self.flags, self.env = ["--data", str(path)], {}

    def keys(self) -> list[str]:
        files = {*store_files(self._path), *filter(Path.is_file, self._path.iterdir())}
        return sorted(str(path.relative_to(self._path)) for path in files)

    def get(self, key: str) -> bytes | None:
        try:
            return (self._path / key).read_bytes()
        except FileNotFoundError:
            return None

    def put(self, key: str, content: bytes | None) -> None:
        """None removes it."""
        if content is None:
            (self._path / key).unlink()
        else:
            (self._path / key).write_bytes(content)


class Bucket:
    is_shared = True

    def __init__(self, s3: Seaweed):
        self._s3, self._url = s3, s3.new_bucket()
        self.flags, self.env = ["--bucket", self._url], s3.env

    def _ask(self, method: str, key: str, body: bytes = b"") -> bytes | None:
        reply = self._s3.on_object(method, self._url, key, body)
        assert reply.status in (200, 204, 404), reply
        return reply.body if reply.status == 200 else None

    def keys(self) -> list[str]:
        return self._s3.keys(self._url)

    def get(self, key: str) -> bytes | None:
        return self._ask("GET", key)

    def put(self, key: str, content: bytes | None) -> None:
        self._ask("DELETE" if content is None else "PUT", key, content or b"")


Place = Directory | Bucket


class Unit(NamedTuple):
    """What damage takes whole or not at all: a partition of a block, or a group of a log."""

    key: str
    regions: dict[str, list[range]]  # of the object's bytes
    times: set[int]  # of its rows, in milliseconds

    def meets(self, harm: range) -> bool:
        return any(meet(region, harm) for some in self.regions.values() for region in some)


def meet(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


def footer_of(block: bytes) -> range:
    return range(len(block) - struct.unpack("<I", block[-12:-8])[0], len(block))


def _extent(source: Cursor) -> range:
    offset, size = source.numbers(2)
    source.take(8)
    return range(offset, offset + size)


def partitions(key: str, block: bytes) -> list[Unit]:
    """As docs/storage-format.md says. It leaves out the symbols, which are slow to read."""
    footer, units = Cursor(block[footer_of(block).start :]), []
    footer.text()
    for _ in footer.each():
        footer.text(), footer.numbers(5)
        regions = {name: [_extent(footer)] for name in ("series", "rows", "ids", "symbols")}
        footer.number()
        totals, at = _extent(footer), regions["rows"][0]
        rows = Cursor(expand(block[at.start : at.stop]))
        regions["pages"] = [*(_extent(rows) for _ in rows.each()), *([totals] if totals else [])]
        times = {(row[1] // 10**6, rows.number())[0] for row in each_row(rows)}
        units.append(Unit(key, regions, times))
    return units


def _indexed_times(index: Cursor) -> set[int]:
    def skip_piece() -> None:
        index.take(8 if index.number() else 0)

    times = set()
    index.number(), skip_piece()
    while index.left:
        index.text(), index.text(), index.numbers(2)
        for _ in index.each():
            for _ in index.each():
                index.text(), index.text()
        times |= {(row[1] // 10**6, index.take(16))[0] for row in each_row(index)}
        skip_piece(), skip_piece()
    return times


def groups(key: str, log: bytes) -> list[Unit]:
    """Of a file, whose pushes must have come one at a time, or of one object in S3."""
    units, at = [], 0
    while at + HEADER <= len(log):
        kind, _, size, earliest, latest = struct.unpack("<IIIqq", log[at + 12 : at + 40])
        end = at + HEADER + size
        if kind == INDEXED:
            times = _indexed_times(Cursor(expand(log[HEADER:end])))
            return [Unit(key, {"group": [range(len(log))]}, times)]
        if kind == PLAIN and end <= len(log):
            assert earliest >= latest  # a retry within the log adds no row
            times = {earliest // 10**6} if earliest == latest else set()
            units.append(Unit(key, {"group": [range(at, end)]}, times))
        at = end
    return units


def counted(place: Place, log: str) -> int:
    """The groups that the count of a log in S3 vouches for."""
    record = place.get(f"counts/{log}") or b""
    is_sound = checksum(bytes.fromhex(log) + record[:48]) == record[48:]
    return struct.unpack("<I", record[16:20])[0] if is_sound else 0
