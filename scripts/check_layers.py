"""Checks that the includes of the C files named start at the root, and point down the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A layer may include itself and the rows before it, but not its neighbour in a row.
LAYERS = [
    ["pkg/base"],
    ["pkg/bucket"],
    ["pkg/rpc"],
    ["pkg/model"],
    ["pkg/format"],
    ["api"],
    ["symdb"],
    ["store"],
    ["ingest", "querier"],
    ["ui"],
    ["cmd"],
    ["test"],
]
HEIGHT = {layer: height for height, row in enumerate(LAYERS) for layer in row}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> str | None:
    return next((layer for layer in HEIGHT if path.startswith(layer + "/")), None)


def faults(path: str, text: str) -> Iterator[str]:
    own = layer_of(path)
    if not own:
        yield f"{path}: is in no layer"
        return
    for number, line in enumerate(text.split("\n"), 1):
        if not (include := INCLUDE.match(line)):
            continue
        quote, header = include.groups()
        other = layer_of(header)
        if ".." in header or (quote == '"' and not other):
            yield f"{path}:{number}: {header} does not start at the root"
        elif other and other != own and HEIGHT[other] >= HEIGHT[own]:
            yield f"{path}:{number}: {own} may not include {header}"


def main(paths: list[str]) -> int:
    found = [fault for path in paths for fault in faults(path, Path(path).read_text())]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
