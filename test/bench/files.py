"""Whole processes on files, beside `go tool pprof`; and the inner loops, beside bare ones."""

import contextlib
import shutil
import statistics
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import target
from harness import DATA, FORNAX, Server, go_pprof, now_ms
from harness.wire import message
from loading import LOKI, corpus_files
from measure import (
    cpu_time,
    generate,
    heading,
    mebibytes,
    note,
    row,
    take_turns,
    timed,
)
from target import HOUR

TEXT_BYTES = 400 << 20
CUT_STACKS = "fornax_ingest_go_stacks_cut_total"

# Each profile has its own draw of stacks. They are cut only if it is of the source's kind.
STREAMS: list[tuple[str, str, list[str]]] = [
    ("Loki's heap", LOKI, ["--heap"]),
    ("Cortex's heap", "truncated/cortex_heap.pb.gz", ["--heap"]),
    ("CloudWatch exporter's CPU", "truncated/cloudwatch_cpu.pb.gz", []),
]


def warm_call_graph(scratch: Path, profile: Path) -> float:
    with Server(scratch, "--no-go-fixes", profile) as server:
        now = now_ms()
        types = server.call("ProfileTypes", {"start": now - HOUR, "end": now})["profileTypes"]
        request = message(types[-1]["ID"], "{}", now - HOUR, now, 80)
        client = target.Target(server.url)
        times = [timed(lambda: client.ask(("SelectCallGraph", request))) for _ in range(101)]
        return statistics.median(times)


def convert(scratch: Path) -> None:
    heading("Call graphs from files, beside go tool pprof -dot")
    if not shutil.which("go"):
        note("skipped: there is no Go")
        return
    (profile,) = corpus_files(LOKI)
    ours = [FORNAX, "convert", "--to", "callgraph", "--max-nodes", 80]
    theirs = [go_pprof(), "-dot", "-symbolize=none"]  # `go tool` would add its own start-up
    commands = [[*ours, profile], [*ours, "--no-go-fixes", profile], [*theirs, profile]]
    fixed, plain, alone = take_turns(commands, 9)
    row("one file", fixed.wall, alone.wall)
    row("one file, --no-go-fixes", plain.wall, alone.wall)
    row("one file, peak memory", fixed.peak, alone.peak, mebibytes)
    row("a warm SelectCallGraph", warm_call_graph(scratch, profile), alone.wall)

    for count, rounds, kind in (20, 3, ["--heap"]), (100, 1, []):
        many = scratch / f"many{count}"
        many.mkdir()
        flags = ["--kind", "whole", "--pods", count, "--span", "15s", "--gzip", *kind]
        generate("load", *flags, "--directory", many, profile)
        files = sorted(many.iterdir())
        merged, beside = take_turns([[*ours, *files], [*theirs, *files]], rounds)
        what = f"{count} files with cut stacks" if kind else f"{count} files"
        row(what, merged.wall, beside.wall, remark=f"{merged.cpu / merged.wall:.1f} cores")
        row(f"{count} files, peak memory", merged.peak, beside.peak, mebibytes)


def repair(scratch: Path) -> None:
    heading("A push of a Go profile with cut stacks, beside --no-go-fixes: CPU time")
    (profile,) = corpus_files(LOKI)
    with contextlib.ExitStack() as running:
        servers = []
        for name, flags in ("fixed", []), ("plain", ["--no-go-fixes"]):
            (scratch / name).mkdir()
            servers.append(
                running.enter_context(Server(scratch / name, "--retention", "99y", *flags))
            )

        def compare(what: str, turns: int, push: Callable[[Server, int], int]) -> None:
            """`push` gives the number of profiles that it sent in that turn."""
            before = [cpu_time(server.process.pid) for server in servers]
            cut_before = servers[0].metric(CUT_STACKS)
            pushed = sum(push(server, turn) for turn in range(turns) for server in servers) // 2
            fixed, plain = (
                (cpu_time(server.process.pid) - began) / pushed
                for server, began in zip(servers, before, strict=True)
            )
            cut = (servers[0].metric(CUT_STACKS) - cut_before) / pushed
            row(what, fixed, plain, remark=f"repair adds {fixed / plain - 1:.0%}; {cut:,.0f} cut")

        def push_file(service: str, server: Server, turn: int) -> int:
            labels = {"pod": str(turn), "__delta__": "false"}  # as Alloy sends it
            server.push(profile.read_bytes(), service.format(turn), labels, name="memory")
            return 1

        def push_stream(source: Path, kind: Sequence[str], server: Server, turn: int) -> int:
            flags = ["--url", server.url, "--prefix", source.name.split(".")[0], "--gzip", *kind]
            return int(generate("load", *flags, "--span", "3m", "--seed", turn, source)["profiles"])

        compare("the service's stacks are known", 100, partial(push_file, "known"))
        compare("the service is new", 20, partial(push_file, "new{}"))
        for what, name, kind in STREAMS:
            (source,) = corpus_files(name)
            compare(f"a stream of {what}", 8, partial(push_stream, source, kind))


def read_text(scratch: Path, name: str, units: Sequence[bytes]) -> None:
    small, large = scratch / "small.txt", scratch / "large.txt"
    small.write_bytes(b"".join(units[: len(units) // 10]))
    large.write_bytes(b"".join(units[: len(units) // 10 * 10]))
    tenth, whole = take_turns([[FORNAX, "convert", f] for f in (small, large)], 3)
    megabytes = large.stat().st_size / 1e6
    remark = f"{megabytes / whole.wall:.0f} MB/s; {whole.wall / tenth.wall:.1f} times a tenth of it"
    row(f"{name}, {megabytes:.0f} MB", whole.wall, remark=remark)
    large.unlink()


def text(scratch: Path) -> None:
    heading("Reading text, as a whole process")
    (profile,) = corpus_files(LOKI)
    command = [str(FORNAX), "convert", "--to", "folded", str(profile)]
    folded = subprocess.run(command, capture_output=True, check=True).stdout
    copies = max(10, TEXT_BYTES // len(folded))
    read_text(scratch, "folded, a file over and over", [folded] * copies)
    lines = folded.splitlines(keepends=True)
    rooted = [b"".join(b"thread%d;%s" % (i, line) for line in lines) for i in range(copies)]
    read_text(scratch, "folded, no stack twice", rooted)
    (perf,) = corpus_files("perf/android-simpleperf.perf")
    if perf.suffix != ".perf":
        perf = min((DATA / "formats").glob("*.perf"))
    events = perf.read_bytes().rstrip() + b"\n\n"
    read_text(scratch, "perf, a file over and over", [events] * (TEXT_BYTES // len(events)))


def loops(scratch: Path) -> None:
    heading("Inside the process, beside bare loops")
    flags = [
        "--data",
        scratch / "data",
        "--pod-lifetime",
        "45s",
        "--span",
        "4h",
        "--end",
        "20300101",
    ]
    got = generate("loops", *flags, *corpus_files(LOKI))
    took = {name: value / 1e9 for name, value in got.items()}
    remark = f"{got['entries']:,} samples, {got['merge'] / got['entries']:.2f} ns each"
    row("raw scan to a tree; scatter-add", took["merge"], took["scatter_add"], remark=remark)
    row("the same on all cores; on one", took["merge_all_cores"], took["merge"])
    remark = f"{got['nodes']:,} nodes, {got['call_graph'] / got['nodes']:.1f} ns each"
    row("call graph; bare walk", took["call_graph"], took["bare_walk"], remark=remark)
