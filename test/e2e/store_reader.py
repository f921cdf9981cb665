"""Reads a store as docs/storage-format.md says, sharing no code with the program.

It reads formats 1 and 2, from a data directory or from the objects of a bucket as files.
"""

import copy
import ctypes
import dataclasses
import itertools
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Frame

Column = dict[int, int]
Stack = tuple[Frame, ...]  # root first

PLAIN, SYNCED, END, INDEXED = 1, 2, 3, 4
REASONS = ("expired", "unlisted", "damaged", "waiting", "missing", "evicted")
RECAP = 32  # groups

_xxhash = ctypes.CDLL("libxxhash.so.0")
_zstd = ctypes.CDLL("libzstd.so.1")
_xxhash.XXH3_64bits.restype = _zstd.ZSTD_getFrameContentSize.restype = ctypes.c_uint64


def checksum(data: bytes) -> bytes:
    return struct.pack("<Q", _xxhash.XXH3_64bits(data, ctypes.c_size_t(len(data))))


def expand(frame: bytes) -> bytes:
    size = ctypes.c_size_t(_zstd.ZSTD_getFrameContentSize(frame, ctypes.c_size_t(len(frame))))
    out = ctypes.create_string_buffer(size.value)
    assert _zstd.ZSTD_decompress(out, size, frame, ctypes.c_size_t(len(frame))) == size.value
    return out.raw


class Cursor:
    def __init__(self, data: bytes):
        self.data, self.at = data, 0

    @property
    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        assert size <= self.left
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self) -> int:
        value = shift = 0
        while (byte := self.take(1)[0]) >= 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def signed(self) -> int:
        value = self.number()
        return value >> 1 ^ -(value & 1)

    def text(self) -> str:
        return self.take(self.number()).decode()

    def each(self) -> range:
        return range(self.number())

    def extent(self, block: bytes) -> bytes:
        offset, size = self.numbers(2)
        assert self.take(8) == (checksum(block[offset : offset + size]) if size else bytes(8))
        return block[offset : offset + size]

    def piece(self, data: "Cursor") -> bytes:
        piece = data.take(self.number())
        assert not piece or checksum(piece) == self.take(8)
        return piece

    def bits(self, count: int, width: int) -> list[int]:
        packed = int.from_bytes(self.take((count * width + 7) // 8), "little")
        return [packed >> i * width & (1 << width) - 1 for i in range(count)]

    def packed(self, count: int) -> list[int]:
        width, exceptions = self.take(2)
        high_width = self.take(1)[0] if exceptions else 0
        numbers = self.bits(count, width)
        for index, high in zip(
            self.take(exceptions), self.bits(exceptions, high_width), strict=True
        ):
            numbers[index] += high << width
        return numbers


def read_column(data: bytes, entries: int, total: int) -> Column:
    source, column, stack = Cursor(data), {}, 0
    divisor = source.number()
    for done in range(0, entries, 256):
        count = min(entries - done, 256)
        for gap, value in zip(source.packed(count), source.packed(count), strict=True):
            stack = (stack + gap + 1) % 2**32
            column[stack] = (value + 1) * divisor
    assert not source.left and sum(column.values()) == total
    return column


@dataclasses.dataclass
class Row:
    tenant: str
    labels: dict[str, str]
    time: int
    id: bytes
    stacks: Counter[Stack]
    spans: dict[tuple[str, str], Counter[Stack]]  # by span and trace, in hex


class Partition:
    def __init__(self, tenant: str):
        self.tenant = tenant
        self.strings = [""]
        self.functions: list[tuple[str, str]] = []
        self.locations: list[Stack] = []
        self.stacks: list[Stack] = [()]
        self.series: list[dict[str, str]] = []
        self.rows: list[Row] = []

    def copy(self) -> "Partition":
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(table) for name, table in vars(self).items()})
        return twin

    def begins_with(self, earlier: "Partition") -> bool:
        return all(vars(self)[name][: len(table)] == table for name, table in vars(earlier).items())

    def read_symbols(self, source: Cursor) -> None:
        strings, mappings, functions, locations, nodes = source.numbers(5)
        self.strings += [source.text() for _ in range(strings)]
        source.numbers(6 * mappings)
        for _ in range(functions):
            name, _, file, *_ = source.numbers(6)
            self.functions.append((self.strings[name], self.strings[file]))
        for _ in range(locations):
            address, _, _ = source.numbers(3)
            lines = [
                Frame(*self.functions[source.number()], source.signed()) for _ in source.each()
            ]
            self.locations.append(tuple(reversed(lines)) or (Frame(hex(address)),))
        for back, location in zip(source.numbers(nodes), source.numbers(nodes), strict=True):
            self.stacks.append(self.stacks[-back] + self.locations[location])

    def read_series(self, source: Cursor) -> None:
        for _ in source.each():
            self.series.append({source.text(): source.text() for _ in source.each()})

    def name(self, column: Column) -> Counter[Stack]:
        named: Counter[Stack] = Counter()
        for stack, value in column.items():
            named[self.stacks[stack]] += value
        return named

    def read_row(self, fields: list[int], profile: bytes, source: Cursor) -> None:
        series, time, _, entries, total, size, span_size = fields
        stacks = self.name(read_column(source.take(size), entries, total))
        row = Row(self.tenant, self.series[series], time, profile, stacks, {})
        spans = Cursor(source.take(span_size))
        while spans.left:
            has = spans.take(1)[0]
            ids = spans.take(8 if has & 1 else 0).hex(), spans.take(16 if has & 2 else 0).hex()
            row.spans[ids] = self.name({spans.number(): spans.number() for _ in spans.each()})
        self.rows.append(row)


def each_row(source: Cursor) -> Iterator[list[int]]:
    time = 0
    for _ in source.each():
        series = source.number()
        time += source.signed()
        yield [series, time, *source.numbers(5)]


def times_of(rows: list[Row]) -> list[int]:
    return [min(row.time for row in rows), max(row.time for row in rows)]


class Listed(NamedTuple):
    """A block in the manifest."""

    id: bytes
    tenant: str
    earliest: int
    latest: int
    sealed: int
    size: int
    footer_size: int
    rows: int
    samples: int
    weight: int
    index_size: int = 0


class Aside(NamedTuple):
    reason: str
    is_log: bool
    since: int
    id: bytes
    listed: Listed | None


def read_aside(source: Cursor) -> Aside:
    reason, form, since = source.numbers(3)
    name = source.take(16)
    listed = None if form else Listed(name, source.text(), *source.numbers(9))
    if form:
        source.number()
    return Aside(REASONS[reason], form == 2, since, name, listed)


def read_terms(source: Cursor) -> dict[str, tuple[int, int]]:
    return {source.text(): (source.signed(), source.signed()) for _ in source.each()}


def generation_of(name: bytes) -> int:
    return int.from_bytes(name[7:12], "little") if checksum(name[:12])[:4] == name[12:] else 0


class Manifest:
    def __init__(self, data: bytes):
        magic, self.version = struct.unpack("<8sI", data[:12])
        assert magic == b"FORNAXMF" and self.version in (1, 2) and checksum(data[:-8]) == data[-8:]
        source = Cursor(data[12:-8])
        self.generation, _ = source.numbers(2)
        self.logs = [(source.take(16), source.number())[0] for _ in source.each()]
        fields = 8 if self.version == 1 else 9
        self.blocks = [
            Listed(source.take(16), source.text(), *source.numbers(fields)) for _ in source.each()
        ]
        self.retention = self.retention_size = self.deleted = self.clock = 0
        self.asides: list[Aside] = []
        self.terms: dict[str, tuple[int, int]] = {}
        if self.version > 1:
            self.retention, self.retention_size, self.deleted, self.clock = source.numbers(4)
            source.numbers(2)
            self.asides = [read_aside(source) for _ in source.each()]
        if source.left:
            assert source.take(5) == b"TERMS"
            self.terms, _ = read_terms(source), read_terms(source)
            source.number()
            source.take(8 * source.number())
        self.mentioned = [*self.logs, *(b.id for b in self.blocks), *(a.id for a in self.asides)]
        assert not source.left


def footer_fields(footer: bytes, series_from: int) -> list[object]:
    source = Cursor(footer[:-24])
    fields: list[object] = [source.text()]
    for _ in source.each():
        fields += [source.text(), source.numbers(5), series_from + source.number()]
        fields += [source.number(), source.take(8)]
        fields += [(source.numbers(2), source.take(8)) for _ in range(3)]
        fields += [source.numbers(3), source.take(8)]
    return [*fields, source.take(source.left)]


def check_spare_footer(before_index: bytes, footer: bytes) -> None:
    spare = before_index[-struct.unpack("<I", before_index[-12:-8])[0] :]
    assert checksum(spare[:-8]) == spare[-8:]
    assert footer_fields(spare, len(before_index)) == footer_fields(footer, 0)


class Block:
    def __init__(self, listed: Listed, data: bytes):
        self._data = data
        self.partitions: list[Partition] = []
        self.samples = self.rollups = self.totals = 0
        footer = data[-listed.footer_size :]
        magic, self.version, footer_size = struct.unpack("<8sII", footer[-24:-8])
        assert (magic, footer_size, len(data)) == (b"FORNAXBL", len(footer), listed.size)
        assert self.version in (1, 2) and checksum(footer[:-8]) == footer[-8:]
        source = Cursor(footer[:-24])
        assert source.text() == listed.tenant
        places = [self._read_partition(Partition(listed.tenant), source) for _ in source.each()]
        services, series_offsets, weights = zip(*places, strict=True)
        assert list(services) == sorted(services)
        if self.version == 1:
            assert listed.index_size == 0
        else:
            assert (listed.index_size, listed.weight) == (
                len(data) - series_offsets[0],
                max(weights),
            )
            assert (source.take(16), source.number()) == (listed.id, listed.sealed)
            self.replaces = [source.take(16) for _ in source.each()]
            check_spare_footer(data[: -listed.index_size], footer)
        assert not source.left
        self.rows = [row for part in self.partitions for row in part.rows]
        assert (len(self.rows), self.samples) == (listed.rows, listed.samples)
        assert times_of(self.rows) == [listed.earliest, listed.latest]

    def _read_partition(self, part: Partition, footer: Cursor) -> tuple[str, int, int]:
        """Gives its service, the offset of its series, and its weight."""
        service, described = footer.text(), footer.numbers(5)
        series_offset = copy.copy(footer).number()
        series, rows, ids, symbols = (Cursor(expand(footer.extent(self._data))) for _ in range(4))
        weight, totals = 0, b""
        if self.version > 1:
            weight, totals = footer.number(), footer.extent(self._data)
        part.read_symbols(symbols)
        part.read_series(series)
        assert {labels["service_name"] for labels in part.series} == {service}
        summaries = [series.numbers(4) for _ in part.series]
        pages = [*(Cursor(rows.extent(self._data)) for _ in rows.each()), Cursor(totals)]
        scopes: dict[int, list[Row]] = {}
        page = samples = 0
        for fields in each_row(rows):
            page += rows.number()
            samples += fields[3]
            part.read_row(fields, ids.take(16), pages[page])
            for scope in (fields[0], len(summaries) + summaries[fields[0]][0]):
                scopes.setdefault(scope, []).append(part.rows[-1])
        assert described == [*times_of(part.rows), len(part.rows), len(part.stacks), samples]

        for scope, (_, *summary) in enumerate(summaries):
            assert summary == [len(scopes[scope]), *times_of(scopes[scope])]
            gaps = [b.time - a.time for a, b in itertools.pairwise(scopes[scope])]
            assert self.version == 1 or series.number() == -(-max(gaps, default=0) // 10**9)
        for _ in rows.each():
            scope, first, count, entries, total, size, page, offset = rows.numbers(8)
            column = read_column(pages[page].data[offset : offset + size], entries, total)
            summed = scopes[scope][first : first + count]
            assert part.name(column) == sum((row.stacks for row in summed), Counter())
            self.rollups += 1
            if page == len(pages) - 1:
                assert scope >= len(summaries) and summed == scopes[scope]
                self.totals += 1
        assert not any(section.left for section in (series, rows, ids, symbols))
        self.partitions.append(part)
        self.samples += samples
        return service, series_offset, weight


class Log:
    """It must have no torn tail. A recap must repeat the groups before it, symbols and all."""

    def __init__(self, directory: Path, name: bytes):
        self._name = name
        self._parts: dict[tuple[str, str], Partition] = {}
        self._before_recap = self._parts
        self.groups = self.recaps = 0
        self.kinds: set[int] = set()
        self.index_ends: dict[int, int] = {}  # by group: where in its object the data begins
        if (file := directory / f"logs/{name.hex()}.log").exists():
            records = Cursor(file.read_bytes())
            while records.left:
                self._read_record(records)
        for number, path in enumerate(sorted(directory.glob(f"logs/{name.hex()}/*")), 1):
            assert path.name == f"{number:010}" and END not in self.kinds
            self._read_record(record := Cursor(path.read_bytes()))
            assert not record.left
        assert not {PLAIN, INDEXED} <= self.kinds
        self.rows = [row for part in self._parts.values() for row in part.rows]

    def _read_record(self, log: Cursor) -> None:
        header = log.take(48)
        magic, version, kind, number, size, *times = struct.unpack("<8sIIIIqq", header[:40])
        assert magic == b"FORNAXLG" and checksum(self._name + header) == log.take(8)
        assert version in (1, 2) and PLAIN <= kind <= (END if version == 1 else INDEXED)
        payload = log.take(size)
        assert checksum(payload) == header[40:]
        assert number == self.groups + (kind != SYNCED)
        self.kinds.add(kind)
        if kind in (SYNCED, END):
            assert not payload
            return
        self.groups = number
        if kind == PLAIN:
            rows = self._read_plain(Cursor(payload))
        else:
            self.index_ends[number] = log.at
            rows = self._read_indexed(Cursor(expand(payload)), log)
        assert times == times_of(rows) if rows else times[0] > times[1]

    def _partition(self, run: Cursor) -> Partition:
        tenant, service = run.text(), run.text()
        return self._parts.setdefault((tenant, service), Partition(tenant))

    def _read_plain(self, runs: Cursor) -> list[Row]:
        rows = []
        while runs.left:
            part = self._partition(runs)
            part.read_symbols(runs)
            part.read_series(runs)
            for fields in each_row(runs):
                part.read_row(fields, runs.take(16), runs)
                rows.append(part.rows[-1])
        return rows

    def _read_indexed(self, index: Cursor, rest: Cursor) -> list[Row]:
        if self.groups % RECAP == 1:
            self._before_recap = {key: part.copy() for key, part in self._parts.items()}
        first, data = index.number(), Cursor(index.piece(rest))
        repeated = {}
        if first != self.groups:
            assert self.groups % RECAP == 0 and first == self.groups - RECAP + 1
            repeated, self._parts = self._parts, self._before_recap
            self.recaps += 1
        rows, seen = [], []
        while index.left:
            part = self._partition(index)
            assert part not in seen
            seen.append(part)
            stacks = index.number()
            assert index.number() == len(part.series)
            part.read_series(index)
            listed = [(fields, index.take(16)) for fields in each_row(index)]
            symbols, columns = index.piece(data), Cursor(index.piece(data))
            if symbols:
                part.read_symbols(Cursor(expand(symbols)))
            for fields, profile in listed:
                part.read_row(fields, profile, columns)
                rows.append(part.rows[-1])
            assert len(part.stacks) == stacks and not columns.left
        assert not data.left
        assert all(self._parts[key].begins_with(part) for key, part in repeated.items())
        return rows


class Store:
    """Every checksum, every rollup and every figure that is stored twice is asserted."""

    def __init__(self, directory: Path):
        manifest = Manifest((directory / "manifest").read_bytes())
        self.version = manifest.version
        assert all(generation_of(name) < manifest.generation for name in manifest.mentioned)
        self.blocks = [
            Block(listed, (directory / f"blocks/{listed.id.hex()}.block").read_bytes())
            for listed in manifest.blocks
        ]
        self.logs = [Log(directory, name) for name in manifest.logs]
        self.rollups = sum(block.rollups for block in self.blocks)
        self.totals = sum(block.totals for block in self.blocks)
        parts = [part for block in self.blocks for part in block.partitions]
        self.names = {name for part in parts for name, _ in part.functions}  # in blocks
        rows: dict[object, Row] = {}
        holders: list[Block | Log] = [*self.blocks, *self.logs]
        self.retries = 0
        for holder in holders:
            own = {(r.tenant, tuple(r.labels.items()), r.time, r.id): r for r in holder.rows}
            again = own.keys() & rows.keys()
            assert len(own) == len(holder.rows) and (isinstance(holder, Log) or not again)
            self.retries += len(again)
            rows |= {key: row for key, row in own.items() if key not in again}
        self.rows = list(rows.values())
