"""What each querier does, and what S3 is asked, as pods are added. It runs over SeaweedFS."""

import contextlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

import target
from cluster_support import SHARES, Cluster, new_address
from harness import FORNAX, Server
from harness.wire import field
from loading import LOKI, corpus_files
from measure import cpu_time, generate, mebibytes, note, seconds
from on_s3.pods import s3_server
from target import this_second

SERVICES, SPAN = 200, 120
# Leaving one pod out rules out the rollups of services, and pods live too briefly for their own.
WORKLOAD = ["--services", SERVICES, "--pods", 5, "--pod-lifetime", "45s", "--span", f"{SPAN}s"]
SELECTOR = '{pod!~".*-0-0"}'
LARGEST_SHARE_OF_FOUR = 0.35


@dataclass
class Usage:
    cpu: float
    read: float  # bytes of blocks
    ranges: float  # the requests that read them
    requests: float  # all of them
    entries: float  # that were added up

    @staticmethod
    def of(pod: Server) -> "Usage":
        return Usage(
            cpu_time(pod.process.pid),
            pod.metric("fornax_store_block_read_bytes_total"),
            pod.metric("fornax_s3_requests_total", status="206"),
            pod.metric("fornax_s3_requests_total"),
            pod.metric("fornax_query_entries_total"),
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        return Usage(*(value - vars(earlier)[name] for name, value in vars(self).items()))


def push(pods: Cluster, end: int) -> None:
    writer = pods.pod("writer", "--s3-timeout", "1m")
    before = Usage.of(writer)
    flags = ["--url", writer.url, "--connections", 200, "--end", end, *WORKLOAD]
    pushes = generate("load", *flags, *corpus_files(LOKI))["profiles"]
    used = Usage.of(writer) - before
    head = writer.metric("fornax_store_head_bytes")
    writer.stop()
    stored = pods.pod("querier")
    size, blocks = stored.metric("fornax_store_block_bytes"), stored.metric("fornax_store_blocks")
    stored.stop()
    print(
        f"  {pushes:,} pushes from 200 connections: {used.requests / pushes:.3f} S3 requests "
        f"and {seconds(used.cpu / pushes)} of CPU each\n"
        f"  They take {mebibytes(head)} as a head, and {mebibytes(size)} in {blocks:.0f} block(s)"
    )


def measure(queriers: list[Server], call: target.Call, title: str) -> list[Usage]:
    before = [Usage.of(pod) for pod in queriers]
    target.Target(queriers[0].url).ask(call)
    used = [Usage.of(pod) - earlier for pod, earlier in zip(queriers, before, strict=True)]
    read, ranges = sum(u.read for u in used), sum(u.ranges for u in used)
    others = sum(u.requests for u in used) - ranges
    print(f"  {title}: {ranges:,.0f} S3 requests for blocks, {others:.0f} others")
    for u in used:
        share = f"{u.read / read:.0%}" if read else ""
        print(
            f"    {seconds(u.cpu):>10} of CPU {mebibytes(u.read):>12} read {share:>5}", flush=True
        )
    return used


def scan(pods: Cluster, count: int, span: target.Span) -> None:
    addresses = [new_address() for _ in range(count)]
    flags = ["--peers", ",".join(addresses), "--s3-timeout", "1m"]
    queriers = [pods.pod("querier", *flags, grpc=address) for address in addresses]
    call = target.flame_graph(SELECTOR, span)
    first = measure(queriers, call, f"{count} of them, with empty caches")
    again = measure(queriers, call, f"{count} of them, again")
    method, request = target.series_by("service_name", SELECTOR, span)
    for title, other in (
        ("as pprof", ("SelectMergeProfile", call[1])),
        ("the series of a function", (method, request + field(100, "runtime.main"))),
    ):
        target.Target(queriers[0].url).ask(other)
        measure(queriers, other, f"{count} of them, {title}, again")
    scopes = queriers[0].call("AnalyzeQuery", {"query": SELECTOR, **vars(span)})["queryScopes"]
    samples = sum(int(scope.get("sampleCount", 0)) for scope in scopes)
    if count == 1:
        note(f"it adds up {first[0].entries:,.0f} entries, of {samples:,} samples")
    if queriers[0].metric(SHARES) != queriers[0].metric(SHARES, outcome="answered"):
        note("a share was done again, so these figures are not those of a sound cluster")
    if any(u.read for u in again):
        note("MISSED: the repeated query read blocks")
    reads = [u.read for u in first]
    if count == 4 and max(reads) > LARGEST_SHARE_OF_FOUR * sum(reads):
        note(f"MISSED: a pod read over {LARGEST_SHARE_OF_FOUR:.0%} of the bytes")
    for pod in queriers:
        pod.stop()


def cluster(scratch: Path) -> None:
    print(f"\nQueriers over S3: a scan of {SERVICES} services that no rollup serves", flush=True)
    end = this_second()
    with s3_server(scratch) as s3, contextlib.ExitStack() as running:

        def serve(*flags: object, env: dict[str, str], program: Path) -> Server:
            directory = scratch / env["FORNAX_HTTP"]
            directory.mkdir()
            return running.enter_context(Server(directory, *flags, env=env, program=program))

        pods = Cluster(serve, s3)
        push(pods, end)
        compact = [str(FORNAX), "admin", "compact", "--bucket", pods.bucket]
        subprocess.run(compact, env=s3.env, check=True, capture_output=True)
        for count in (1, 2, 4):
            scan(pods, count, target.Span(end - SPAN * 1000, end))
