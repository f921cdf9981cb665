"""Reads a data directory as docs/storage-format.md says, sharing no code with the program."""

import ctypes
import dataclasses
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import Frame

Column = dict[int, int]
Stack = tuple[Frame, ...]  # root first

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
        assert checksum(block[offset : offset + size]) == self.take(8)
        return block[offset : offset + size]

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
            stack += gap + 1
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

    def read_row(self, fields: list[int], profile: bytes, source: Cursor) -> Row:
        series, time, _, entries, total, size, span_size = fields
        stacks = self.name(read_column(source.take(size), entries, total))
        row = Row(self.tenant, self.series[series], time, profile, stacks, {})
        spans = Cursor(source.take(span_size))
        while spans.left:
            has = spans.take(1)[0]
            ids = spans.take(8 if has & 1 else 0).hex(), spans.take(16 if has & 2 else 0).hex()
            row.spans[ids] = self.name({spans.number(): spans.number() for _ in spans.each()})
        return row


def each_row(source: Cursor) -> Iterator[list[int]]:
    time = 0
    for _ in source.each():
        series = source.number()
        time += source.signed()
        yield [series, time, *source.numbers(5)]


class Store:
    """Every checksum and every rollup is asserted. A log must have no torn tail."""

    def __init__(self, directory: Path):
        self.rows: list[Row] = []
        self.rollups = self.retries = 0
        self.names: set[str] = set()  # of the functions in blocks
        manifest = (directory / "manifest").read_bytes()
        assert manifest[:12] == b"FORNAXMF\1\0\0\0" and checksum(manifest[:-8]) == manifest[-8:]
        source = Cursor(manifest[12:-8])
        source.numbers(2)
        self.logs = [(source.take(16), source.number())[0] for _ in source.each()]
        self.blocks = [(source.take(16), source.text(), source.numbers(8)) for _ in source.each()]
        for name, _, (_, _, _, size, footer_size, *_) in self.blocks:
            block = (directory / f"blocks/{name.hex()}.block").read_bytes()
            assert len(block) == size
            self._read_block(block, block[-footer_size:])
        for name in self.logs:
            self._read_log(name, Cursor((directory / f"logs/{name.hex()}.log").read_bytes()))

    def _read_block(self, block: bytes, footer: bytes) -> None:
        assert footer[-24:-8] == struct.pack("<8sII", b"FORNAXBL", 1, len(footer))
        assert checksum(footer[:-8]) == footer[-8:]
        source = Cursor(footer[:-24])
        tenant = source.text()
        for _ in source.each():
            source.text()
            source.numbers(5)
            sections = [Cursor(expand(source.extent(block))) for _ in range(4)]
            self._read_partition(Partition(tenant), block, *sections)
            assert not any(section.left for section in sections)

    def _read_partition(
        self,
        part: Partition,
        block: bytes,
        series: Cursor,
        rows: Cursor,
        ids: Cursor,
        symbols: Cursor,
    ) -> None:
        part.read_symbols(symbols)
        self.names |= {name for name, _ in part.functions}
        part.read_series(series)
        types = [series.numbers(4)[0] for _ in part.series]
        pages = [Cursor(rows.extent(block)) for _ in rows.each()]
        scopes: dict[int, list[Row]] = {}
        page = 0
        for fields in each_row(rows):
            page += rows.number()
            self.rows.append(part.read_row(fields, ids.take(16), pages[page]))
            for scope in (fields[0], len(types) + types[fields[0]]):
                scopes.setdefault(scope, []).append(self.rows[-1])
        for _ in rows.each():
            scope, first, count, entries, total, size, page, offset = rows.numbers(8)
            column = read_column(pages[page].data[offset : offset + size], entries, total)
            summed = scopes[scope][first : first + count]
            assert part.name(column) == sum((row.stacks for row in summed), Counter())
            self.rollups += 1

    def _read_log(self, name: bytes, log: Cursor) -> None:
        parts: dict[tuple[str, str], Partition] = {}
        known = [(row.tenant, row.labels, row.time, row.id) for row in self.rows]
        while log.left:
            header = log.take(48)
            assert header[:12] == b"FORNAXLG\1\0\0\0" and checksum(name + header) == log.take(8)
            source = Cursor(log.take(int.from_bytes(header[20:24], "little")))
            assert checksum(source.data) == header[40:]
            while source.left:
                tenant, service = source.text(), source.text()
                part = parts.setdefault((tenant, service), Partition(tenant))
                part.read_symbols(source)
                part.read_series(source)
                for fields in each_row(source):
                    row = part.read_row(fields, source.take(16), source)
                    if (row.tenant, row.labels, row.time, row.id) in known:
                        self.retries += 1
                    else:
                        self.rows.append(row)
