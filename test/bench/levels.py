"""What a level costs beside the sum of the same snapshots, which take turns."""

import random
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import target
from harness import CPU, Server
from harness.wire import field
from loading import LOKI, compact, corpus_files
from measure import generate, heading, row, seconds, timed
from target import HOUR, MINUTE, Call, Span, Target, this_second

HEAP = "memory:inuse_space:bytes:space:bytes"
SUM_SNAPSHOTS = field(110, 1)


def compare(server: Target, what: str, make: Callable[[random.Random], Call]) -> None:
    levels: list[float] = []
    sums: list[float] = []
    for seed in range(201):
        method, request = make(random.Random(seed))
        request = field(1, HEAP) + request.removeprefix(field(1, CPU))
        turns = [(levels, (method, request)), (sums, (method, request + SUM_SNAPSHOTS))]
        for times, call in turns[:: 1 if seed % 2 else -1]:
            times.append(timed(partial(server.ask, call)))
    level, total = statistics.median(levels), statistics.median(sums)
    row(what, level, remark=f"{level / total:.2f} times the sum's {seconds(total)}")


def measure(scratch: Path, title: str, length: int, *flags: object) -> None:
    scratch.mkdir()
    end = this_second()
    whole = Span(end - length, end)
    with Server(scratch) as server:
        times = ["--end", end, "--span", f"{length}ms"]
        generate("load", "--url", server.url, "--heap", "--batch", 4, *times, *flags)
    compact(server)

    def short(make: Callable[[str, Span], Call], span: int, chance: random.Random) -> Call:
        start = chance.randrange(whole.start, whole.end - span)
        return make("{}", Span(start, start + span))

    heading(f"levels: {title}")
    with server:
        ours = Target(server.url)
        compare(ours, "flame graph", lambda c: target.flame_graph("{}", whole.ragged(c)))
        compare(ours, "call graph", lambda c: target.call_graph("{}", whole.ragged(c)))
        compare(ours, "series by pod", lambda c: target.series_by("pod", "{}", whole.ragged(c)))
        compare(ours, "series", lambda c: target.series_by("service_name", "{}", whole.ragged(c)))
        series = partial(target.series_by, "service_name")
        for name, make in ("flame graph", target.flame_graph), ("series", series):
            for minutes in 5, 15:
                compare(
                    ours, f"{name} of {minutes} minutes", partial(short, make, minutes * MINUTE)
                )


def levels(scratch: Path) -> None:
    loki = corpus_files(LOKI)
    measure(scratch / "hour", "20 pods for an hour", HOUR, *loki)
    flags = ["--pod-lifetime", "2h", *loki]
    measure(scratch / "churn", "20 pods for 8 hours, replaced every two", 8 * HOUR, *flags)
