"""SelectFindings: its speed, and how often it misses a fault or raises a false alarm."""

import importlib
import random
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import stories
from harness import SHARED, Server, now_ms
from harness.wire import fields
from loading import FLEET, LOKI, Workload, corpus_files, push
from measure import count, goal, heading, mebibytes, note, peak_memory, row, timed
from stories import STORIES, Noise
from target import DAY, HOUR, MINUTE, Span, Target, flame_graph, this_second


@contextmanager
def loaded(directory: Path, workload: Workload) -> Iterator[Server]:
    directory.mkdir()
    with Server(directory, *workload.limit) as server:
        taken = push(workload, server)
    heading(f"findings, {workload.name}: {taken.profiles:,} profiles")
    with server:
        yield server
        row("peak memory", peak_memory(server.process.pid), show=mebibytes)


def measure(server: Server, what: str, selector: str, span: Span, most: float = 0) -> float:
    """Warm, with ends anywhere in the first and last tenth, and in turns with the flame graph."""
    ours, times, graphs = Target(server.url), [], []
    for seed in range(12):
        ragged = span.ragged(random.Random(seed))
        times.append(timed(partial(ours.ask, ("SelectFindings", ragged.of(selector)))))
        graphs.append(timed(partial(ours.ask, flame_graph(selector, ragged))))
    median, graph = statistics.median(times[1:]), statistics.median(graphs[1:])
    reply = fields(ours.ask(("SelectFindings", span.of(selector))))
    remarks = [f"{median / graph:.1f} flame graphs", f"first {times[0] * 1e3:.0f} ms"]
    remarks += [f"{len(reply[1])} findings in {len(reply[3])}"]
    remarks += [goal(f"{most * 1e3:.0f} ms", median <= most)] if most else []
    row(what, median, remark="; ".join(remarks))
    return median


def growth(what: str, larger: float, smaller: float) -> None:
    note(
        f"ten times the {what}: {larger / smaller:.1f} times; {goal('10', larger <= 10 * smaller)}"
    )


def speed(scratch: Path) -> None:
    end = this_second()
    day = Workload("day", end, DAY, ("--batch", 4, *corpus_files(LOKI)))
    with loaded(scratch / "day", day) as server:
        whole = measure(server, "one service, 24 hours", day.selector, day.span, 0.1)
        tenth = Span(end - DAY // 10, end)
        growth("range", whole, measure(server, "2.4 hours", day.selector, tenth))
        measure(server, "8 hours", day.selector, Span(end - 8 * HOUR, end))
    flags = ("--services", 200, "--pods", 5, "--pod-lifetime", "30m", "--batch", 8)
    fleet = Workload("fleet", end, HOUR, (*flags, *corpus_files(*FLEET)))
    with loaded(scratch / "fleet", fleet) as server:
        whole = measure(server, "200 services, an hour", fleet.everything, fleet.span, 2)
        twenty = f'{{service_name=~"{fleet.prefix}-1?[0-9]"}}'
        growth("services", whole, measure(server, "20 services", twenty, fleet.span))


def tally(what: str, counts: Counter[str]) -> None:
    remark = f"{counts['false']} false alarms in {counts['services']} services"
    row(what, counts["planted"] - counts["missed"], counts["planted"], count, remark)


NOISES = {
    "an hour, a profile a minute": Noise(),
    "30 minutes, a profile in 15 s": Noise(30, 15_000),
    "6 hours, a third of the samples": Noise(360, 2 * MINUTE, 1000, 0.08, 0.03, 0.1),
    "90 minutes, rough": Noise(90, 30_000, 6000, 0.1, 0.06, 0.15),
}


def rates(scratch: Path) -> None:
    heading("findings: the stories of the tests, 10 seeds", "found", "planted")
    with Server(scratch) as server:
        for what, noise in NOISES.items():
            counts: Counter[str] = Counter()
            start = now_ms() - noise.minutes * MINUTE
            for seed in range(100, 110):
                for name, story in STORIES.items():
                    service = f"{what}/{seed}/{name}"
                    stories.send(server, stories.tell(story, service, start, noise, seed))
                    selector, end = f'{{service_name="{service}"}}', start + noise.minutes * MINUTE
                    answer = server.select("SelectFindings", selector, "", start=start, end=end)
                    found = [stories.gist(finding) for finding in answer.get("findings", [])]
                    counts["services"] += 1
                    counts["planted"] += len(story.finds)
                    counts["missed"] += sum(wanted not in found for wanted in story.finds)
                    counts["false"] += sum(gist not in story.finds for gist in found)
            tally(what, counts)


def planted(scratch: Path) -> None:
    """Another generator, with stacks from real programs."""
    if not (SHARED / "tools/planted.py").exists():
        note("there is no shared/tools/planted.py beside the project")
        return
    sys.path.append(str(SHARED / "tools"))
    tool, reference = importlib.import_module("planted"), importlib.import_module("reference")
    names = LOKI, "truncated/cloudwatch_cpu.pb.gz", "pprof/java.pb.gz"
    programs = [reference.read_stacks(path) for path in corpus_files(*names)]
    heading("findings: planted.py, on three programs", "found", "planted")
    seed, rounds = 0, 3
    for what, noise, seeds in (
        ("its own noise, 5 seeds", tool.Noise(), 5),
        ("twice the drift of the mix", tool.Noise(mix=0.1), 1),
        ("twice the machines' differences", tool.Noise(machine=0.06), 1),
        ("twice the moment's noise", tool.Noise(moment=0.1), 1),
        ("half the samples", tool.Noise(samples=3000), 1),
        ("counting noise alone", tool.Noise(0, 0, 0), 1),
    ):
        counts: Counter[str] = Counter()
        for stacks in programs * seeds:
            seed += 1
            (scratch / str(seed)).mkdir()
            with Server(scratch / str(seed)) as server:
                missed, faults, false = tool.score(server.url, stacks, seed, rounds, noise)
            counts.update(missed=len(missed), planted=faults, false=len(false))
            counts["services"] += rounds * (len(tool.CPU_STORIES) + len(tool.HEAP_STORIES))
        tally(what, counts)
