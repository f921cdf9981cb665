"""Findings on real programs in Go and Node.js, which push through their SDKs for half an hour."""

import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import ROOT, Server, now_ms
from harness.client import Client
from measure import count, heading, note, row

MINUTES = 30
COMMANDS = {"go": ["./shop-program"], "node": ["node", "shop.js"]}


@dataclass
class Shop:
    """What happens to it happens halfway, but for leaks, which are there from the start."""

    language: str
    story: str
    pods: int
    samples: int  # a minute, in each pod
    release: float | None = None  # the effort of version 2, which replaces pod after pod
    traffic: float = 1
    leaks: dict[int, str] = field(default_factory=dict)  # by pod

    @property
    def name(self) -> str:
        return f"{self.language}-{self.story}"


SHOPS = [
    Shop("go", "quiet", 3, 400),
    Shop("go", "quiet-sparse", 2, 250),
    Shop("go", "busier", 2, 150, release=1, traffic=2),
    Shop("go", "slower", 3, 400, release=1.3),
    Shop("go", "slower-sparse", 2, 250, release=1.3),
    Shop("go", "leaky-sparse", 2, 250, leaks={0: "heap", 1: "goroutines"}),
    Shop("node", "quiet-sparse", 2, 250),
    Shop("node", "slower-sparse", 2, 250, release=1.3),
    Shop("node", "leaky-sparse", 2, 250, leaks={0: "heap"}),
]


def build(scratch: Path) -> None:
    for language, command in (
        ("go", ["go", "build", "-buildvcs=false", "-o", "shop-program", "./shop"]),
        ("node", ["npm", "ci", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]),
    ):
        shutil.copytree(ROOT / "test/sdk" / language, scratch / language)
        subprocess.run(command, cwd=scratch / language, check=True)


def start(scratch: Path, url: str, shop: Shop, pod: int, version: int) -> "subprocess.Popen[str]":
    flags = {
        "server": url,
        "service": shop.name,
        "pod": f"{shop.name}-{version}{pod}",
        "version": version,
        "cores": shop.samples / 6000,
        "fault": shop.leaks.get(pod, "none"),
        "effort": shop.release if version == 2 else 1,
    }
    command = [*COMMANDS[shop.language], *(f"--{name}={value}" for name, value in flags.items())]
    return subprocess.Popen(command, cwd=scratch / shop.language, stdin=subprocess.PIPE, text=True)


def stop(process: "subprocess.Popen[str]") -> None:
    process.terminate()
    process.communicate()


def run(scratch: Path, url: str) -> None:
    began = time.monotonic()
    running = {(s.name, p): start(scratch, url, s, p, 1) for s in SHOPS for p in range(s.pods)}
    try:
        for pod in range(max(shop.pods for shop in SHOPS)):
            time.sleep(max(0, began + MINUTES * 30 + (pod - 1) * 40 - time.monotonic()))
            for shop in SHOPS:
                if shop.release and pod < shop.pods:
                    stop(running[shop.name, pod])
                    running[shop.name, pod] = start(scratch, url, shop, pod, 2)
                    print(shop.traffic, file=running[shop.name, pod].stdin, flush=True)
        time.sleep(max(0, began + MINUTES * 60 + 20 - time.monotonic()))
    finally:
        for process in running.values():
            stop(process)


def expected(shop: Shop) -> list[tuple[str, str, str, str]]:
    """The kind, a part of the type and of the function, and a label."""
    wanted = []
    if shop.release and shop.release > 1:
        wanted.append(("REGRESSION", ":cpu:", "applyDiscounts", "version=2"))
    for pod, leak in shop.leaks.items():
        keeper = "keepAudit" if shop.language == "go" else "checkout"  # into which V8 inlines that
        where = ("inuse_space", keeper) if leak == "heap" else ("goroutine", "watchStock")
        wanted.append(("LEAK", *where, f"pod={shop.name}-1{pod}"))
    return wanted


def describe(finding: dict[str, Any]) -> str:
    labels = " ".join(f"{pair['name']}={pair['value']}" for pair in finding.get("labels", []))
    kind = finding["kind"].removeprefix("FINDING_KIND_")
    return f"{kind} {finding['profileTypeID']} {finding['function']} {labels} "


def judge(client: Client, start_ms: int, end_ms: int) -> None:
    heading(f"findings: real programs for {MINUTES} minutes", "found", "planted")
    answer = client.call("SelectFindings", {"start": start_ms, "end": end_ms, "limit": -1})
    for shop in SHOPS:
        told = [describe(f) for f in answer.get("findings", []) if f["serviceName"] == shop.name]
        wanted, found = expected(shop), 0
        for parts in wanted:
            first = next((text for text in told if parts[1] in text), "")
            found += all(part in first for part in parts)
        row(shop.name, found, len(wanted), count, f"{len(told)} findings in all types")
        for text in told:
            note(text.strip())


def shops(scratch: Path) -> None:
    build(scratch)
    with Server(scratch) as server:
        began = now_ms()
        run(scratch, server.url)
        judge(server, began, now_ms())
