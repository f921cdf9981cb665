"""Checks the shape of the C tree: layers, folder sizes, and cycles among modules.

Usage: check_layers.py BUILD_DIRECTORY FILE...
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Lowest first. A layer may include itself and the rows before it, but not its neighbour in a row.
# A file belongs to the longest name that its path starts with.
LAYERS = [
    ["pkg/base"],
    ["pkg/codec"],
    ["pkg/sys"],
    ["pkg/bucket"],
    ["pkg/rpc"],
    ["pkg/model"],
    ["pkg/format"],
    ["api"],
    ["symdb"],
    ["tenant"],
    ["source"],
    ["source/pyroscope"],
    ["store/encoding"],
    ["store/object"],
    ["store/head", "store/block"],
    ["store/catalog"],
    ["store/read"],
    ["store/maintain"],
    ["store"],
    ["ingest"],
    ["querier/graph"],
    ["querier/cluster"],
    ["querier/engine"],
    ["querier/analysis"],
    ["querier/service"],
    ["ui"],
    ["cmd"],
    ["test"],
]
HEIGHT = {layer: height for height, row in enumerate(LAYERS) for layer in row}

# The seams: what these may not include although it lies below them, but for the headers named.
SEAMS: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = [
    ("querier/", ("store/", "ingest/", "source/pyroscope/"), ()),
    ("querier/engine/", ("api/", "pkg/rpc/", "pkg/codec/proto"), ()),
    ("querier/analysis/", ("api/", "pkg/rpc/", "pkg/codec/proto"), ()),
    ("querier/graph/", ("api/", "pkg/rpc/", "source/"), ()),
    ("ingest/", ("store/",), ("store/store.h",)),
    ("cmd/", ("store/",), ("store/store.h",)),
]
MOST_SOURCES = 20
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> str | None:
    return max((layer for layer in HEIGHT if path.startswith(layer + "/")), key=len, default=None)


def includes(text: str) -> Iterator[tuple[int, bool, str]]:
    """The line number of each include, whether it is quoted, and its header."""
    for number, line in enumerate(text.split("\n"), 1):
        if include := INCLUDE.match(line):
            yield number, include[1] == '"', include[2]


def crosses_seam(path: str, header: str) -> bool:
    return any(
        path.startswith(user) and header.startswith(hidden) and header not in allowed
        for user, hidden, allowed in SEAMS
    )


def layer_faults(path: str, text: str) -> Iterator[str]:
    own = layer_of(path)
    if not own:
        yield f"{path}: is in no layer"
        return
    for number, quoted, header in includes(text):
        other = layer_of(header)
        if ".." in header or (quoted and not other):
            yield f"{path}:{number}: {header} does not start at the root"
        elif other and other != own and HEIGHT[other] >= HEIGHT[own] or crosses_seam(path, header):
            yield f"{path}:{number}: {own} may not include {header}"


def folder_faults(sources: list[str]) -> Iterator[str]:
    for folder, count in Counter(str(Path(path).parent) for path in sources).items():
        if count > MOST_SOURCES:
            yield f"{folder}: has {count} sources; split it at {MOST_SOURCES}"


def cycle_faults(uses: Mapping[str, set[str]], verb: str) -> Iterator[str]:
    """One fault for each cycle. What is in a cycle is then set aside, so that others show too."""
    left = {name: used - {name} for name, used in uses.items()}
    while True:
        try:
            TopologicalSorter(left).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield f"{cycle[0]}: a cycle: " + f" {verb} ".join(cycle)
            left = {name: used for name, used in left.items() if name not in cycle}


def module_includes(texts: Mapping[str, str]) -> dict[str, set[str]]:
    """A module is a header and the source of the same name."""
    uses: dict[str, set[str]] = {}
    for path, text in texts.items():
        headers = {header.removesuffix(".h") for _, quoted, header in includes(text) if quoted}
        uses.setdefault(str(Path(path).with_suffix("")), set()).update(headers)
    return uses


def source_calls(build: Path, sources: list[str]) -> dict[str, set[str]]:
    """Which sources use each other's symbols. A shared header can hide that from the includes."""
    objects = {
        re.sub(r"CMakeFiles/[^/]*/", "", str(path.relative_to(build).with_suffix(""))): path
        for path in build.rglob("*.o")
    }
    owners: dict[str, str] = {}
    needs: dict[str, list[str]] = {source: [] for source in sources}
    for source in sources:
        for line in subprocess.check_output(["nm", "-gP", objects[source]], text=True).splitlines():
            symbol, kind = line.split()[:2]
            if kind == "U":
                needs[source].append(symbol)
            else:
                owners[symbol] = source
    return {source: {owners[s] for s in needs[source] if s in owners} for source in sources}


def faults(build: Path, paths: list[str]) -> Iterator[str]:
    texts = {path: Path(path).read_text() for path in paths}
    sources = [path for path in paths if not path.endswith(".h") and layer_of(path) != "test"]
    for path, text in texts.items():
        yield from layer_faults(path, text)
    yield from folder_faults(sources)
    yield from cycle_faults(module_includes(texts), "includes")
    yield from cycle_faults(source_calls(build, sources), "calls")


def main(build: str, *paths: str) -> int:
    found = list(faults(Path(build), list(paths)))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
