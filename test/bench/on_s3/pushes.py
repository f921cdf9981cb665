"""Pushes of services like `fleet`'s, made in the background, and what they add up to."""

import contextlib
import functools
import json
import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import now_ms
from loading import FLEET, corpus_files
from measure import PROGRAMS, note
from target import HOUR, Span, this_second

PREFIX = "app"


@dataclass
class Fleet:
    services: int
    pods: int  # of each
    interval: int  # seconds between the profiles of a pod
    pod_lifetime: str = "5m"

    @property
    def rate(self) -> int:
        return math.ceil(self.services * self.pods / self.interval)

    def from_now(self, duration: int) -> Span:
        """Rounded up to whole intervals."""
        start = this_second()
        return Span(start, start + math.ceil(duration / self.interval) * self.interval * 1000)


@dataclass
class Pushed:
    span: Span
    profiles: int
    totals: dict[str, int]  # of each service


@functools.cache
def sources() -> list[Path]:
    return corpus_files(*FLEET)


class Pushes:
    """Of the whole span, unless the `with` block ends first. `flags` are those of load.c."""

    def __init__(self, url: str, fleet: Fleet, span: Span, *flags: object):
        self.span = span
        words = [PROGRAMS / "load", "--url", url, "--prefix", PREFIX, "--end", span.end]
        words += ["--span", f"{span.end - span.start}ms", "--interval", f"{fleet.interval}s"]
        words += ["--services", fleet.services, "--pods", fleet.pods]
        words += ["--pod-lifetime", fleet.pod_lifetime, *flags, *sources()]
        self._process = subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE)

    def ends_within(self, timeout: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode is not None

    def wait(self) -> Pushed:
        output, _ = self._process.communicate()
        if self._process.returncode:
            raise RuntimeError("a push failed")
        taken = json.loads(output)
        if taken["seconds"] > (planned := (self.span.end - self.span.start) / 1000) * 1.05 + 2:
            note(f"the pushes fell behind: {planned:.0f} s of them took {taken['seconds']:.0f} s")
        totals = {f"{PREFIX}-{number}": total for number, total in enumerate(taken["totals"])}
        return Pushed(self.span, taken["profiles"], totals)

    def __enter__(self) -> "Pushes":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()


def paced(url: str, fleet: Fleet, span: Span, *flags: object) -> Pushes:
    """In real time, as agents push, and with connections for pushes that take 3 seconds."""
    pace = ["--rate", fleet.rate, "--connections", 3 * fleet.rate, "--retries", 50]
    return Pushes(url, fleet, span, *pace, *flags)


@contextlib.contextmanager
def meanwhile(urls: list[str], fleet: Fleet, after: int = 0) -> Iterator[None]:
    """Each URL is pushed to until the block ends, or for an hour, at times later than `after`."""
    start = max(now_ms(), after + 1000)
    with contextlib.ExitStack() as running:
        loads = [
            running.enter_context(
                paced(url, fleet, Span(start + i, start + i + HOUR), "--seed", 2 + i)
            )
            for i, url in enumerate(urls)
        ]
        yield
        if any(load.ends_within(0) for load in loads):
            note("MISSED: the pushes ended before the queries did")
