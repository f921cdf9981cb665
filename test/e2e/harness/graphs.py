"""Answers as plain stacks, which are easy to compare."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

# The self value of each stack, written root first as "main;work;hash".
Stacks = dict[str, int]


def folded_stacks(text: str) -> Stacks:
    stacks: Counter[str] = Counter()
    for line in text.split("\n"):
        if line:
            stack, _, value = line.rpartition(" ")
            stacks[stack] += int(value)
    return dict(stacks)


def is_empty_graph(answer: Mapping[str, Any]) -> bool:
    """Whether it has a flame graph of no samples. JSON leaves out a total of 0."""
    return "flamegraph" in answer and not int(answer["flamegraph"].get("total", 0))


def flamegraph_stacks(graph: Mapping[str, Any], side: str | None = None) -> Stacks:
    """Of a FlameGraph message or of flamebearer JSON. The root's own value is under "".

    For a diff, `side` is "left" or "right". Parents are found by position, as clients do.
    """
    graph = graph.get("flamebearer", graph)
    width, offset = {None: (4, 0), "left": (7, 0), "right": (7, 3)}[side]
    stacks: Counter[str] = Counter()
    above: list[tuple[int, int, tuple[str, ...]]] = []
    for depth, level in enumerate(graph["levels"]):
        values = [int(v) for v in (level["values"] if isinstance(level, dict) else level)]
        bars, x, parent = [], 0, 0
        for i in range(0, len(values), width):
            gap, total, own = values[i + offset : i + offset + 3]
            start, x = x + gap, x + gap + total
            if not total:
                continue
            path: tuple[str, ...] = ()
            if depth:
                while above[parent][1] <= start:
                    parent += 1
                assert above[parent][0] <= start and x <= above[parent][1], "outside its parent"
                path = (*above[parent][2], graph["names"][values[i + width - 1]])
            bars.append((start, x, path))
            if own:
                stacks[";".join(path)] += own
        above = bars
    return dict(stacks)
