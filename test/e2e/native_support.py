"""Native programs, profiles of them that have only addresses, and what addr2line says of those."""

import contextlib
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import DATA, Client, Frame, Stacks, free_port, need, now_ms, wait_for
from harness.program import environment
from harness.wire import field, message, varint

SOURCES = DATA / "native"
SERVICE = "debuginfo.v1alpha1.DebuginfoService"


def offline() -> dict[str, str]:
    """An environment in which binutils and elfutils ask no debuginfod server."""
    return environment({"DEBUGINFOD_URLS": ""})


def tool(name: str, *args: object, stdin: str = "") -> str:
    command = [need(name), *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=offline())
    assert done.returncode == 0, done.stderr
    return done.stdout


def build_id(path: Path) -> str:
    """Empty if it has none."""
    found = re.search(r"Build ID: (\w+)", tool("readelf", "--notes", path))
    return found[1] if found else ""


class Segment(NamedTuple):
    offset: int
    address: int
    size: int


def code_segment(path: Path) -> Segment:
    pattern = r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E"
    found = re.search(pattern, tool("readelf", "--wide", "--program-headers", path))
    assert found, f"{path} has no code"
    return Segment(*(int(number, 16) for number in found.groups()))


def split(path: Path, folder: Path, *flags: str) -> Path:
    """Strips the file, and gives its debug file."""
    folder.mkdir(exist_ok=True)
    debug = folder / f"{path.name}.debug"
    tool("objcopy", "--only-keep-debug", *flags, path, debug)
    tool("strip", path)
    return debug


class Map(NamedTuple):
    start: int
    limit: int
    offset: int
    file: str
    build_id: str


Place = tuple[Map, int]  # an address within it
Recorded = Sequence[tuple[Sequence[Place], int]]  # stacks, leaf first, with their values


def native_pprof(stacks: Recorded, time_ms: int = 0) -> bytes:
    strings = {"": 0, "cpu": 1, "nanoseconds": 2}
    maps: dict[Map, int] = {}
    places: dict[Place, int] = {}
    parts = [field(1, message(1, 2)), field(11, message(1, 2)), field(12, 1)]
    parts += [field(9, (time_ms or now_ms()) * 10**6), field(10, 10**10)]
    for stack, value in stacks:
        ids = b"".join(varint(places.setdefault(place, len(places) + 1)) for place in stack)
        parts.append(field(2, message(ids, varint(value))))
    for (within, address), number in places.items():
        parts.append(field(4, message(number, maps.setdefault(within, len(maps) + 1), address)))
    for within, number in maps.items():
        texts = [strings.setdefault(text, len(strings)) for text in within[3:]]
        parts.append(field(3, message(number, *within[:3], *texts)))
    return b"".join(parts + [field(6, text) for text in strings])


def record(program: Path) -> Recorded:
    """Runs a program that links librecord. Only frames in files beside it are kept."""
    lines = [line.split() for line in tool(str(program)).splitlines()]
    maps = []
    for words in lines:
        if words[0] == "map" and "x" in words[2] and words[-1].startswith(str(program.parent)):
            start, limit = (int(number, 16) for number in words[1].split("-"))
            maps.append(Map(start, limit, int(words[3], 16), words[-1], build_id(Path(words[-1]))))
    stacks = []
    for words in (words for words in lines if words[0] == "stack"):
        calls = [int(word, 16) - 1 for word in words[2:]]
        stack = [(m, call) for call in calls for m in maps if m.start <= call < m.limit]
        stacks.append((stack, int(words[1])))
    return stacks


def addr2line(debug: Path, addresses: Iterable[int], *flags: str) -> dict[int, list[Frame]]:
    """The frames of each, innermost first. Each is asked twice, since the first time that addr2line
    meets an inlined function without a linkage name, it gives the symbol around it."""
    asked = "".join(f"{address:x}\n" * 2 for address in addresses)
    frames: dict[int, list[Frame]] = {}
    for part in re.split(
        r"^0x", tool("addr2line", "-afie", debug, *flags, stdin=asked), flags=re.M
    ):
        if part:
            address, *lines = part.splitlines()
            places = (line.split(" (discriminator")[0].rpartition(":") for line in lines[1::2])
            frames[int(address, 16)] = [
                Frame(name, file, int(line)) if line.isdigit() and file != "??" else Frame(name)
                for name, (file, _, line) in zip(lines[::2], places, strict=True)
            ]
    return frames


def own_addresses(stacks: Recorded) -> Mapping[Place, int]:
    """For each place, the address that its file knows it by."""
    places = {place for stack, _ in stacks for place in stack}
    segments = {file: code_segment(Path(file)) for file in {within.file for within, _ in places}}
    return {
        (m, at): at - m.start + m.offset - segments[m.file].offset + segments[m.file].address
        for m, at in places
    }


def short_name(name: str) -> str:
    """What addr2line -C prints, without the result, the parameters and the template arguments."""
    name = name.removeprefix("void ").split(" [clone")[0]
    while "::" in name and name != (shorter := re.sub(r"(?<=\w)<[^<>]*>(?=\()", "", name)):
        name = shorter
    return re.sub(r"(?<=\w)\([^()]*\)$", "", name)


Lines = Counter[tuple[Frame, ...]]  # stacks, root first


def expected_lines(stacks: Recorded, debug: Path) -> Lines:
    """By addr2line -fiC, from the debug files in that folder."""
    addresses = own_addresses(stacks)
    frames = {}
    for file in {within.file for within, _ in addresses}:
        own = {at for (within, _), at in addresses.items() if within.file == file}
        frames[file] = addr2line(debug / f"{Path(file).name}.debug", own, "-C")
    lines: Lines = Counter()
    for stack, value in stacks:
        found = [frame for place in stack for frame in frames[place[0].file][addresses[place]]]
        lines[tuple(f._replace(name=short_name(f.name)) for f in reversed(found))] += value
    return lines


def names_of(lines: Lines) -> Stacks:
    stacks: Counter[str] = Counter()
    for frames, value in lines.items():
        stacks[";".join(frame.name for frame in frames)] += value
    return dict(stacks)


@contextlib.contextmanager
def debuginfod(folder: Path, scratch: Path, ids: Iterable[str]) -> Iterator[str]:
    """Debian's server, on loopback, once it has the debug files of those IDs. Gives its URL."""
    shim, port = scratch / "loopback.so", free_port()
    tool("gcc", "-shared", "-fPIC", "-xc", SOURCES / "loopback.c.in", "-o", shim)
    command = [need("debuginfod"), "-F", "-c1", "-C2", "-d", ":memory:", f"-p{port}", str(folder)]
    env = {**offline(), "LD_PRELOAD": str(shim), "XDG_CACHE_HOME": str(scratch)}
    client = Client(f"http://127.0.0.1:{port}")

    def has_all() -> bool:
        with contextlib.suppress(ConnectionError):
            return all(client.get(f"/buildid/{one}/debuginfo").status == 200 for one in ids)
        return False

    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet) as process:
        try:
            wait_for(has_all, "debuginfod")
            yield client.url
        finally:
            process.kill()
