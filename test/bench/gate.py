"""How often `diff --fail-above` is right about real benchmarks, on this machine as it is."""

import json
import random
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness import FORNAX, need
from harness.program import environment
from measure import goal, note

SOURCE = Path(__file__).parent / "gatebench"
PLANTED = {"orders.checksum", "checksum", "main"}  # V8 inlines it into main, and samples it there
ROUND = (100, 100, 150, 100, 100, 200)  # the effort of checksum, in percent
ROUNDS, SEVERAL, DRAWS = 4, 3, 20
BENCHTIMES = ("6400x", "5s")
NODE_COUNT = 16000

Runs = dict[int, list[Path]]
Pair = tuple[Sequence[Path], Sequence[Path]]


def record(folder: Path, command: Sequence[str]) -> Runs:
    """The command writes a file named `profile` where it runs."""
    folder.mkdir()
    runs: Runs = {effort: [] for effort in ROUND}
    for i, effort in enumerate(ROUND * ROUNDS):
        env = environment({"EFFORT": str(effort)})
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
        runs[effort].append((folder / "profile").rename(folder / f"{i:02}-{effort}"))
    return runs


def score(what: str, pairs: Iterable[Pair], is_planted: bool) -> None:
    """A planted regression counts as found only if its function is named, and no other."""
    right, suspected, limits = 0, 0, []
    for old, new in pairs:
        command = [FORNAX, "diff", "--fail-above=5%", "--to=json", *old, "--", *new]
        done = subprocess.run(list(map(str, command)), capture_output=True, check=False)
        verdict = json.loads(done.stdout or "{}")
        names = {function["name"] for function in verdict.get("functions", [])}
        right += done.returncode == (3 if is_planted else 0) and names <= PLANTED
        suspected += verdict.get("suspect", {}).get("name") in PLANTED
        limits.append(float(verdict.get("resolution", "inf")))
    least = 1 if is_planted else 0.95
    remark = goal(f"{least:.0%}", right >= least * len(limits))
    if is_planted:
        remark += f"; {suspected} more name it as unsure"
    else:
        remark += f"; it could miss a growth of {statistics.median(limits):.0%}"
    print(f"  {what:<44}{right:>4} of {len(limits):<5}{remark}", flush=True)


def draw(old: list[Path], new: list[Path], count: int) -> list[Pair]:
    chance = random.Random(1)
    olds = [chance.sample(old, count) for _ in range(DRAWS)]
    return [(runs, chance.sample([run for run in new if run not in runs], count)) for runs in olds]


def judge(runs: Runs) -> None:
    same = runs[100]
    apart = [([old], [new]) for old, new in zip(same[::2], same[1::2], strict=True)]
    score("1 a side, unchanged, sharing no run, passed", apart, False)
    # Runs that follow each other share the machine's drift, which runs drawn at random would hide.
    windows = [same[i : i + 2 * SEVERAL] for i in range(len(same) - 2 * SEVERAL + 1)]
    in_a_row = [(window[:SEVERAL], window[SEVERAL:]) for window in windows]
    score(f"{SEVERAL} a side, unchanged, in a row, passed", in_a_row, False)
    for count in 1, SEVERAL:
        score(f"{count} a side, unchanged, passed", draw(same, same, count), False)
        score(f"{count} a side, half the cost, passed", draw(runs[200], same, count), False)
        for effort in 150, 200:
            what = f"{count} a side, {effort - 100}% more, found"
            score(what, draw(same, runs[effort], count), True)


def gate(scratch: Path) -> None:
    program = str(scratch / "orders.test")
    subprocess.run([need("go"), "test", "-c", "-o", program], cwd=SOURCE, check=True)
    go = [program, "-test.bench=.", "-test.cpuprofile=profile"]
    node = [need("node"), "--cpu-prof", "--cpu-prof-name=profile", str(SOURCE / "orders.js")]
    commands = {f"Go, -benchtime {time}": [*go, f"-test.benchtime={time}"] for time in BENCHTIMES}
    commands["Node.js, fixed work"] = [*node, str(NODE_COUNT)]
    for i, (name, command) in enumerate(commands.items()):
        print(f"\ngate: {name}, --fail-above 5%", flush=True)
        judge(record(scratch / f"gate-{i}", command))
    note("only the pairs of each first line share no runs")
