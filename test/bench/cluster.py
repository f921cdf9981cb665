"""What each querier does, and what S3 is asked, as pods are added. It runs over SeaweedFS."""

import contextlib
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import target
from files import LOKI
from harness import FORNAX, Server, free_port, now_ms, wait_for
from measure import corpus_files, cpu_time, generate, mebibytes, seconds, timed
from s3_support import Seaweed

SERVICES = 200
READ = "fornax_block_read_bytes_total"


def requests(servers: Sequence[Server]) -> float:
    pattern = re.compile(r"^fornax_s3_requests_total\S* (\S+)$", re.MULTILINE)
    return sum(float(n) for server in servers for n in pattern.findall(server.get("/metrics").text))


def start(stack: contextlib.ExitStack, scratch: Path, s3: Seaweed, *flags: object) -> Server:
    directory = scratch / str(free_port())
    directory.mkdir(exist_ok=True)
    server = stack.enter_context(Server(directory, *flags, env=s3.env))
    wait_for(lambda: server.get("/ready").status == 200, "a pod to be ready")
    return server


def scan(scratch: Path, s3: Seaweed, bucket: str, count: int, call: target.Call) -> None:
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(count)]
    flags = ["--bucket", bucket, "--role", "querier", "--peers", ",".join(addresses)]
    with contextlib.ExitStack() as stack:
        pods = [start(stack, scratch, s3, *flags, "--grpc", address) for address in addresses]
        client = target.Target(pods[0].url)
        for turn in ("first", "again"):
            before = [(cpu_time(pod.process.pid), pod.metric(READ)) for pod in pods]
            asked = requests(pods)
            took = timed(lambda: client.ask(call))
            cpus = [cpu_time(p.process.pid) - b[0] for p, b in zip(pods, before, strict=True)]
            reads = [p.metric(READ) - b[1] for p, b in zip(pods, before, strict=True)]
            shares = " ".join(f"{read / sum(reads):.0%}" for read in reads) if sum(reads) else "-"
            print(
                f"  {count} pods, {turn}: {seconds(took)}, {requests(pods) - asked:.0f} S3 requests, "
                f"{mebibytes(sum(reads))} read ({shares}), CPU {' '.join(map(seconds, cpus))}",
                flush=True,
            )


def cluster(scratch: Path) -> None:
    print(f"\nA scan of {SERVICES} services that no rollup serves, over S3", flush=True)
    end = now_ms() // 1000 * 1000
    workload = ["--services", SERVICES, "--pods", 5, "--pod-lifetime", "45s", "--span", "5m"]
    (scratch / "s3").mkdir()
    s3 = Seaweed(scratch / "s3")
    try:
        wait_for(s3.is_ready, "SeaweedFS", timeout=120)
        bucket = s3.new_bucket()
        with contextlib.ExitStack() as stack:
            writer = start(stack, scratch, s3, "--bucket", bucket, "--role", "writer")
            flags = ["--url", writer.url, "--connections", 200, "--end", end, *workload]
            pushes = generate("load", *flags, *corpus_files(LOKI))["profiles"]
            each, cpu = requests([writer]) / pushes, cpu_time(writer.process.pid) / pushes
            print(f"  {pushes:,} pushes: {each:.3f} S3 requests and {seconds(cpu)} of CPU each")
        compact = [str(FORNAX), "admin", "compact", "--bucket", bucket]
        subprocess.run(compact, env=s3.env, check=True, capture_output=True)
        call = target.flame_graph('{pod!~".*-0-0"}', target.Span(end - 300_000, end))
        for count in (1, 2, 4):
            scan(scratch, s3, bucket, count, call)
    finally:
        s3.stop()
