"""The server under lasting load, and under more than it has memory for.

Both tests are small by default. SOAK_SECONDS=1800 and WIDE_STACKS=3000000 make them full size.
"""

import contextlib
import gzip
import json
import os
import resource
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from harness import FORNAX, SAMPLE, SHARED, now_ms, wait_for
from harness.program import environment

MIB = 1 << 20
SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", 6))
SANITIZED = b"__asan_init" in FORNAX.read_bytes() or b"__tsan_init" in FORNAX.read_bytes()


@contextlib.contextmanager
def pushing(server, *flags):
    """The benchmarks' generator, which prints what was taken and fails on any refusal."""
    command = [FORNAX.parent / "test/bench/load", "--url", server.url, *flags]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, env=environment()
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def taken(process):
    printed = process.stdout.read()
    assert process.wait() == 0
    return json.loads(printed)


class Usage(NamedTuple):
    resident: int
    heap: float
    files: int

    @classmethod
    def of(cls, server):
        files = len(os.listdir(f"/proc/{server.process.pid}/fd"))
        return cls(server.memory("VmRSS"), server.metric("fornax_memory_used_bytes"), files)

    @classmethod
    def median(cls, readings):
        return cls(*map(statistics.median, zip(*readings, strict=True)))


def test_changing_pod_names_keep_memory_and_open_files_flat(serve):
    """Each profile comes from a new pod. The caps are small, so that they are soon reached."""
    rate, pods, services = 10, 3, 5
    rounds = SOAK_SECONDS * rate // (pods * services)
    tick = min(SOAK_SECONDS * 1000 // 30, 5000)
    server = serve(
        *("--memory-limit", "1GiB", "--cache-size", "4MiB", "--block-size", "1MiB"),
        *("--head-age", f"{tick}ms", "--dead-log-age", "1h", "--settle-time", f"{10 * tick}ms"),
    )
    end = now_ms()
    start = end - rounds * 15_000
    flags = ["--services", services, "--pods", pods, "--pod-lifetime", "15s", "--rate", rate]
    flags += ["--end", end, "--span", f"{end - start}ms", "--gzip", SAMPLE]
    readings = []
    with pushing(server, *flags) as load:
        while load.poll() is None:
            newest = int(server.metric("fornax_ingest_profiles_total")) // (pods * services)
            recent = {"start": start + (newest - 20) * 15_000, "end": end}
            server.select("SelectCallGraph", f'{{pod=~"bench-.-.-{newest}"}}', **recent)
            server.select("SelectMergeStacktraces", '{service_name="bench-0"}', **recent)
            server.select("SelectSeries", groupBy=["pod"], step=15, **recent)
            readings.append(Usage.of(server))
            time.sleep(tick / 4000)
        sent = taken(load)

    whole = {"start": start, "end": end}
    graph = server.select("SelectMergeStacktraces", **whole)["flamegraph"]
    assert int(graph["total"]) == sent["total"]
    assert len(server.call("LabelValues", {"name": "pod", **whole})["names"]) == sent["profiles"]
    wait_for(lambda: server.metric("fornax_compaction_duration_seconds_count"), "a compaction")
    assert server.metric("fornax_store_chore_failures_total") == 0

    n = len(readings)
    sixths = [Usage.median(readings[n * i // 6 : n * (i + 1) // 6 + 1]) for i in range(6)]
    for usage in sixths:
        print(f"{usage.resident / MIB:.1f} MiB, {usage.heap / MIB:.1f} in use, {usage.files} files")
    for chore in "seal", "compaction":
        print(f"{chore}s: {server.metric(f'fornax_{chore}_duration_seconds_count'):.0f}")
    warm, last = sixths[2], sixths[-1]
    assert last.files <= warm.files + 8
    assert last.heap <= warm.heap + 6 * MIB
    assert SANITIZED or last.resident <= warm.resident + 16 * MIB
