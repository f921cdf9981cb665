"""How often `diff --fail-above` is right about a real Go benchmark, on this machine as it is."""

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
PLANTED = "orders.checksum"
MODES = {"fixed time": "1500ms", "fixed work": "2800x"}
ROUND = (100, 100, 200, 100, 100, 400)  # the effort of PLANTED, in percent
ROUNDS, SEVERAL, DRAWS = 10, 5, 100

Runs = dict[int, list[Path]]
Pair = tuple[Sequence[Path], Sequence[Path]]


def record(scratch: Path, program: Path, benchtime: str) -> Runs:
    runs: Runs = {effort: [] for effort in ROUND}
    for effort in ROUND * ROUNDS:
        path = scratch / f"{benchtime}-{effort}-{len(runs[effort]):02}.pb.gz"
        flags = ["-test.bench=.", f"-test.benchtime={benchtime}", f"-test.cpuprofile={path}"]
        env = environment({"EFFORT": str(effort)})
        subprocess.run([program, *flags], env=env, check=True, capture_output=True)
        runs[effort].append(path)
    return runs


def score(what: str, pairs: Iterable[Pair], is_planted: bool, least: float = 0) -> None:
    """A planted regression counts as found only if its function is named, and no other."""
    right, limits = 0, []
    for old, new in pairs:
        command = [FORNAX, "diff", "--fail-above=5%", "--to=json", *old, "--", *new]
        done = subprocess.run(list(map(str, command)), capture_output=True, check=False)
        verdict = json.loads(done.stdout or "{}")
        names = [function["name"] for function in verdict.get("functions", [])]
        right += (done.returncode, names) == ((3, [PLANTED]) if is_planted else (0, []))
        limits.append(float(verdict.get("resolution", "inf")))
    remark = goal(f"{least:.0%}", right >= least * len(limits)) if least else ""
    if not is_planted:
        remark += f"; it could miss a growth of {statistics.median(limits):.0%}"
    print(f"  {what:<52}{right:>4} of {len(limits):<5}{remark}".rstrip(), flush=True)


def judge(runs: Runs) -> None:
    same, chance = runs[100], random.Random(1)
    apart = [([old], [new]) for old, new in zip(same[::2], same[1::2], strict=True)]
    score("one run, unchanged, passed", apart, False, 0.95)
    others = [chance.sample(same, 2) for _ in range(DRAWS)]
    score("one run, unchanged, drawn at random", [([a], [b]) for a, b in others], False, 0.95)
    for effort, least in (400, 1), (200, 0):
        pairs = [([same[4 * i]], [new]) for i, new in enumerate(runs[effort])]
        score(f"one run, {effort // 100} times the cost, found", pairs, True, least)
    improved = [([old], [same[4 * i]]) for i, old in enumerate(runs[400])]
    score("one run, a quarter of the cost, passed", improved, False, 0.95)

    # Runs that follow each other share the machine's mood, which runs drawn at random would hide.
    windows = [same[i : i + 2 * SEVERAL] for i in range(len(same) - 2 * SEVERAL + 1)]
    in_turn = [(window[::2], window[1::2]) for window in windows]
    score(f"{SEVERAL} runs taking turns, unchanged, passed", in_turn, False, 0.95)
    in_a_row = [(window[:SEVERAL], window[SEVERAL:]) for window in windows]
    score(f"{SEVERAL} runs in a row, unchanged, passed", in_a_row, False, 0.95)
    for effort in 400, 200:
        draws = [
            (chance.sample(same, SEVERAL), chance.sample(runs[effort], SEVERAL))
            for _ in range(DRAWS)
        ]
        score(f"{SEVERAL} runs, {effort // 100} times the cost, found", draws, True, 1)
    improved_draws = [(new, old) for old, new in draws]
    score(f"{SEVERAL} runs, half the cost, passed", improved_draws, False, 0.95)


def gate(scratch: Path) -> None:
    program = scratch / "orders.test"
    subprocess.run([need("go"), "test", "-c", "-o", program], cwd=SOURCE, check=True)
    for mode, benchtime in MODES.items():
        print(f"\ngate: {mode} (-benchtime {benchtime}), --fail-above 5%", flush=True)
        judge(record(scratch, program, benchtime))
    note("only the first line's pairs, and those of one run with a regression, share no runs")
