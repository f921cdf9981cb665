"""The workloads of load.c: the profiles that they draw from, and getting one into a store."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import FORNAX, SAMPLE, SHARED, Server
from measure import Cost, cpu_time, generate, note, peak_memory, run_once
from target import Span

LOKI = "truncated/loki_heap.pb.gz"
FLEET = ["pprof/go_cpu_labels.pb.gz", "pprof/go_heap.pb.gz", "pprof/java.pb.gz"]
FLEET += ["pprof/nodejs.pb.gz", "pprof/python.pb.gz", "pprof/ruby.pb.gz", "pprof/rust.pb.gz"]
FLEET += ["truncated/cloudwatch_cpu.pb.gz", "truncated/cortex_heap.pb.gz", LOKI]


def corpus_files(*names: str) -> list[Path]:
    """Without the corpus, the project's own sample stands in."""
    paths = [SHARED / "corpus" / name for name in names]
    if all(path.exists() for path in paths):
        return paths
    note(f"there is no {names[0]} beside the project: using {SAMPLE.name}")
    return [SAMPLE]


def compact(server: Server, *flags: object) -> Cost:
    """Compacts the store of a server that is not running."""
    return run_once([FORNAX, "admin", "compact", "--data", server.data, *flags])


class Workload:
    """`end` and `span` are in milliseconds. `flags` are those of load.c."""

    def __init__(self, name: str, end: int, span: int, flags: Sequence[object]):
        self.name, self.span = name, Span(end - span, end)
        self.prefix = f"{name}{end // 1000}"  # the peer may hold earlier runs
        self.selector = f'{{service_name="{self.prefix}-0"}}'
        self.everything = f'{{service_name=~"{self.prefix}-.*"}}'
        self.flags = ["--prefix", self.prefix, "--end", end, "--span", f"{span}ms", *flags]
        self.limit = ["--memory-limit", "512MiB"] if name == "day" else []


@dataclass
class Taken:
    profiles: int
    samples: int
    total: int
    cost: Cost


def push(workload: Workload, server: Server) -> Taken:
    """Pushes into a running server, and then ends it. The cost includes compaction."""
    began = time.perf_counter()
    taken = generate("load", "--url", server.url, "--connections", 16, *workload.flags)
    pid = server.process.pid
    pushing = Cost(time.perf_counter() - began, cpu_time(pid), peak_memory(pid))
    server.kill()  # so that sealing the last head is counted below
    compacting = compact(server, *workload.limit)
    return Taken(taken["profiles"], taken["samples"], taken["total"], pushing.then(compacting))
