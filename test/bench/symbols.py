"""Indexing a large debug file, and queries on its addresses beside the same frames with names."""

import contextlib
import random
import re
import statistics
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import target
from harness import Server, now_ms, run
from measure import goal, heading, mebibytes, note, peak_memory, row, seconds, timed
from native_support import Map, build_id, native_pprof, tool
from target import HOUR, Call, Span, Target

ADDRESSES, DEPTH, LEAST_SIZE, LIMIT = 100_000, 5, 100 * 10**6, 4 * 2**30

UNIT = """
#include <map>
#include <regex>
#include <unordered_map>
int count(const std::string &pattern, const std::map<std::string, std::string> &texts) {
    std::unordered_map<std::string, std::vector<int>> found;
    for (const auto &[name, text] : texts)
        found[name].push_back(std::regex_search(text, std::regex(pattern)));
    return static_cast<int>(found.size());
}
"""

QUERIES: dict[str, Callable[[str, Span], Call]] = {
    "flame graph": target.flame_graph,
    "call graph": target.call_graph,
    "pprof": lambda selector, span: ("SelectMergeProfile", span.of(selector)),
}


def link_large(scratch: Path) -> Path:
    """Copies of one unit of optimised C++, each with symbols of its own."""
    unit, library = scratch / "unit.o", scratch / "large.so"
    tool("g++", "-O2", "-g", "-fPIC", "-xc++", "-c", "-", "-o", unit, stdin=UNIT)
    copies: list[Path] = []
    while not copies or library.stat().st_size < LEAST_SIZE:
        for _ in range(20):
            copies.append(scratch / f"{len(copies)}.o")
            tool("objcopy", f"--prefix-symbols=c{len(copies)}_", unit, copies[-1])
        tool("g++", "-shared", "-nostdlib", "-Wl,--build-id", *copies, "-o", library)
    tool("objcopy", "--only-keep-debug", library)
    return library


def upload(server: Server, file: Path) -> tuple[float, float]:
    """The time, and the peak memory of the server and its child together."""
    done, child = threading.Event(), [0.0]

    def watch() -> None:
        while not done.wait(0.01):
            with contextlib.suppress(OSError, IndexError):
                for children in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
                    child.extend(peak_memory(int(pid)) for pid in children.read_text().split())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        took = timed(partial(run, "symbols", "upload", file, "--url", server.url))
    finally:
        done.set()
        watcher.join()
    assert max(child), "the child was not seen"
    return took, max(child) + peak_memory(server.process.pid)


def push_twins(server: Server, file: Path) -> None:
    """Distinct addresses from all over the code, and the server's own naming of them."""
    text = re.search(r"\.text +\w+ +(\w+) \w+ (\w+)", tool("readelf", "-SW", file))
    assert text
    start, size, within = int(text[1], 16), int(text[2], 16), Map(0, 0, 0, "large", build_id(file))
    places = [(within, at) for at in random.Random(1).sample(range(start, start + size), ADDRESSES)]
    stacks = [(places[i : i + DEPTH], 1 + i % 7) for i in range(0, ADDRESSES, DEPTH)]
    server.push(native_pprof(stacks), "native")
    flags = ["--to", "pprof", "--from", "now-10m", "--url", server.url]
    server.push(run("query", '{service_name="native"}', *flags, binary=True).stdout, "named")


def compare(server: Server, name: str, span: Span) -> None:
    calls = [QUERIES[name](f'{{service_name="{s}"}}', span) for s in ("native", "named")]
    first: list[list[float]] = [[], []]
    later: list[list[float]] = [[], []]
    for turn in range(14):
        with server:
            ours = Target(server.url)
            first[turn % 2].append(timed(partial(ours.ask, calls[turn % 2])))
            later[turn % 2] += [timed(partial(ours.ask, calls[turn % 2])) for _ in range(3)]
    for what, times in (f"{name}, first after a start", first), (f"{name}, again", later):
        native, named = map(statistics.median, times)
        row(what, native, named, remark=goal("0.5x", native <= 2 * named))


def symbols(scratch: Path, file: Path | None) -> None:
    file = file or link_large(scratch)
    heading(f"symbols: a debug file of {mebibytes(file.stat().st_size)}", "addresses", "names")
    with Server(scratch, "--memory-limit", LIMIT) as server:
        took, peak = upload(server, file)
        note(f"uploaded and indexed in {seconds(took)}")
        row("peak memory, with the child", peak, show=mebibytes, remark=goal("4 GiB", peak < LIMIT))
        [table] = server.data.glob("symbols/*/*.table")
        row("its table", table.stat().st_size, show=mebibytes)
        push_twins(server, file)
        assert server.stacks('{service_name="native"}') == server.stacks('{service_name="named"}')
    span = Span(now_ms() - HOUR, now_ms() + HOUR)
    for name in QUERIES:
        compare(server, name, span)
