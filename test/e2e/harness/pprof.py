"""Writes and reads pprof, with no code in common with the program."""

import dataclasses
import functools
import gzip
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .graphs import Stacks
from .wire import field, fields, message, numbers, varint

# The profile type that build_pprof and Client.push give by default.
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


class Frame(NamedTuple):
    name: str
    file: str = ""
    line: int = 0


@dataclasses.dataclass
class Sample:
    """`stack` is root first: "main;work", or a list of names and frames."""

    stack: str | Sequence[str | Frame]
    values: int | Sequence[int]
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)


def build_pprof(
    samples: Mapping[str, int | Sequence[int]] | Iterable[Sample],
    *,
    types: Sequence[tuple[str, str]] = (("cpu", "nanoseconds"),),
    period_type: tuple[str, str] = ("cpu", "nanoseconds"),
    period: int = 10_000_000,
    time_ms: int = 0,
    duration_ms: int = 10_000,
    compress: bool = True,
) -> bytes:
    """From {"main;work": 5}, or from samples. With no time, a server takes it as now."""
    strings = {"": 0}
    functions: dict[tuple[str, str], int] = {}
    locations: dict[Frame, int] = {}

    def string(text: str) -> int:
        return strings.setdefault(text, len(strings))

    @functools.cache
    def location(frame: str | Frame) -> bytes:
        frame = Frame(frame) if isinstance(frame, str) else frame
        return varint(locations.setdefault(frame, len(locations) + 1))

    @functools.cache
    def label(pair: tuple[str, str]) -> bytes:
        return field(3, message(*map(string, pair)))

    if isinstance(samples, Mapping):
        samples = [Sample(stack, values) for stack, values in samples.items()]
    parts = [field(1, message(*map(string, pair))) for pair in types]
    for sample in samples:
        stack = sample.stack.split(";") if isinstance(sample.stack, str) else sample.stack
        values = [sample.values] if isinstance(sample.values, int) else sample.values
        ids = field(1, b"".join(map(location, reversed(stack))))
        labels = b"".join(map(label, sample.labels.items()))
        parts.append(field(2, ids + field(2, b"".join(map(varint, values))) + labels))
    parts.append(field(3, field(1, 1) + field(5, string("app")) + field(7, 1)))
    for frame, number in locations.items():
        function = functions.setdefault((frame.name, frame.file), len(functions) + 1)
        parts.append(field(4, message(number, 1, 0, message(function, frame.line))))
    for (name, file), number in functions.items():
        parts.append(field(5, message(number, string(name), string(name), string(file))))
    parts += [field(9, time_ms * 10**6), field(10, duration_ms * 10**6)]
    parts += [field(11, message(*map(string, period_type))), field(12, period)]
    data = b"".join(parts + [field(6, text) for text in strings])
    return gzip.compress(data, compresslevel=1, mtime=0) if compress else data


@dataclasses.dataclass
class Pprof:
    types: list[tuple[str, str]]
    samples: list[tuple[list[Frame], list[int]]]  # root first, with inlined calls as frames
    time_ns: int
    duration_ns: int

    def stacks(self, sample_type: str | None = None) -> Stacks:
        """Of that type, or of the last."""
        index = [name for name, _ in self.types].index(sample_type) if sample_type else -1
        stacks: Counter[str] = Counter()
        for frames, values in self.samples:
            if values[index]:
                stacks[";".join(frame.name for frame in frames)] += values[index]
        return dict(stacks)


def _scalars(data: bytes, *wanted: int) -> list[int]:
    found = fields(data)
    return [found[number][-1] if found[number] else 0 for number in wanted]


def read_pprof(data: bytes, system_names: bool = False) -> Pprof:
    """Gzipped or not. A location without symbols is one frame, named by its address."""
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    profile = fields(data)
    strings = [text.decode(errors="replace") for text in profile[6]]
    functions = {}
    for function in profile[5]:
        number, name, file = _scalars(function, 1, 3 if system_names else 2, 4)
        functions[number] = (strings[name], strings[file])
    locations = {}
    for location in profile[4]:
        number, address = _scalars(location, 1, 3)
        lines = [_scalars(line, 1, 2) for line in fields(location)[4]]
        frames = [Frame(*functions[function], line) for function, line in lines]
        locations[number] = frames or [Frame(hex(address))]
    samples = []
    for sample in map(fields, profile[2]):
        stack = [frame for number in numbers(sample[1]) for frame in locations[number]]
        samples.append((stack[::-1], numbers(sample[2])))
    pairs = [_scalars(pair, 1, 2) for pair in profile[1]]
    types = [(strings[name], strings[unit]) for name, unit in pairs]
    return Pprof(types, samples, *_scalars(data, 9, 10))
