"""The protobuf wire format, enough for tests to write and read messages by field number."""

import functools
from collections import defaultdict
from typing import Any


@functools.lru_cache(maxsize=1 << 17)
def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(*values: int | str | bytes) -> bytes:
    """The values as fields 1, 2, 3 and so on."""
    return b"".join([field(number, value) for number, value in enumerate(values, 1)])


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value - (value >> 63 << 64), at


def fields(data: bytes) -> dict[int, list[Any]]:
    """The values of each field: a signed integer for a varint, else bytes. Absent gives []."""
    found: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = _read_varint(data, at)
        if key & 7 == 0:
            value, at = _read_varint(data, at)
            found[key >> 3].append(value)
            continue
        size, at = _read_varint(data, at) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], at)
        assert at + size <= len(data), "a field runs past the end of its message"
        found[key >> 3].append(data[at : at + size])
        at += size
    return found


def numbers(values: list[Any]) -> list[int]:
    """Of a repeated field, packed or not."""
    out = []
    for value in values:
        if isinstance(value, int):
            out.append(value)
            continue
        at = 0
        while at < len(value):
            number, at = _read_varint(value, at)
            out.append(number)
    return out
