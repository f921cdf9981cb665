"""Clocks, process figures, and the table that every suite prints into."""

import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ROOT

PROGRAMS = ROOT / "build/test/bench"


def generate(program: str, *args: object) -> Any:
    """Runs one of the C halves, and gives the JSON that it prints."""
    command = [str(word) for word in (PROGRAMS / program, *args)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def heading(title: str, ours: str = "fornax", theirs: str = "beside") -> None:
    print(f"\n{title}\n{'':<46}{ours:>12}{theirs:>12}{'ratio':>9}", flush=True)


def note(text: str) -> None:
    print(f"  ({text})", flush=True)


def seconds(value: float) -> str:
    if value == math.inf:
        return "no answer"
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:,.1f} MiB"


def size(value: float) -> str:
    return mebibytes(value) if value >= 2**20 else f"{value / 2**10:,.1f} KiB"


def count(value: float) -> str:
    return f"{value:,.0f}"


def goal(text: str, is_met: bool) -> str:
    return f"goal {text}" if is_met else f"goal {text}: MISSED"


def ratio_goal(ratio: float, ours: float, theirs: float | None) -> str:
    if theirs is None:
        return goal(f"{ratio}x, beside a peer", ours < math.inf)
    return goal(f"{ratio}x", ours < math.inf and ours * ratio <= theirs)


def row(
    what: str,
    ours: float,
    theirs: float | None = None,
    show: Callable[[float], str] = seconds,
    remark: str = "",
) -> None:
    """The ratio is theirs over ours: above 1, fornax is faster or smaller."""
    beside = show(theirs) if theirs is not None else ""
    ratio = f"{theirs / ours:.2f}x" if theirs and ours and ours + theirs < math.inf else ""
    print(f"  {what:<44}{show(ours):>12}{beside:>12}{ratio:>9}  {remark}".rstrip(), flush=True)


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def p99(times: Sequence[float]) -> float:
    return sorted(times)[min(len(times) - 1, len(times) * 99 // 100)]


@dataclass
class Cost:
    wall: float
    cpu: float
    peak: float

    def then(self, later: "Cost") -> "Cost":
        return Cost(self.wall + later.wall, self.cpu + later.cpu, max(self.peak, later.peak))


def run_once(command: Sequence[object]) -> Cost:
    """A whole process, with its output thrown away. GNU time is between us and it, since a child's
    peak memory starts at its parent's size."""
    with tempfile.NamedTemporaryFile("r") as figures:
        words = ["time", "-f", "%U %S %M", "-o", figures.name, *map(str, command)]
        wall = timed(lambda: subprocess.run(words, check=True, capture_output=True))
        user, system, peak = map(float, figures.read().split())
    return Cost(wall, user + system, peak * 1024)


def take_turns(commands: Sequence[Sequence[object]], rounds: int) -> list[Cost]:
    """The median cost of each."""
    costs = zip(*([run_once(command) for command in commands] for _ in range(rounds)), strict=True)
    middle = statistics.median
    return [
        Cost(middle(c.wall for c in own), middle(c.cpu for c in own), middle(c.peak for c in own))
        for own in costs
    ]


def cpu_time(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_memory(pid: int) -> float:
    """Since the process began, or since forget_peak."""
    return 1024 * float(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def disk_size(directory: Path) -> float:
    du = subprocess.run(["du", "-sb", directory], capture_output=True, text=True, check=False)
    return float(du.stdout.split()[0])  # it complains of files that vanish meanwhile
