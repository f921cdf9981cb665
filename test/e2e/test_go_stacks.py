"""The repair of cut Go stacks, against known call chains and against whole profiles."""

import re
import subprocess
import sys
from collections import Counter

import pytest

from harness import DATA, folded_stacks, need_shared, read_pprof, run

DEEP = DATA / "deep"
HEAP = "memory:alloc_objects:count:space:bytes"


def convert(path, *flags):
    result = run("convert", path, "--to", "folded", *flags)
    return folded_stacks(result.stdout), result.stderr


def numbered(prefix, count):
    return [f"{prefix}{i:02}" for i in range(1, count + 1)]


def own_calls(stack):
    """The program's functions in a stack, without those at which it works and allocates."""
    names = [name.removeprefix("main.") for name in stack.split(";") if name.startswith("main.")]
    return [name for name in names if name != "work" and not name.startswith("keep")]


def split_by_chain(stacks, chains):
    """(whole, cut). A stack that is no part of any chain fails."""
    texts = [f";{';'.join(chain)};" for chain in chains]
    whole, cut = Counter(), Counter()
    for stack, value in stacks.items():
        calls = own_calls(stack)
        if calls and calls[0] != "main":
            text = f";{';'.join(calls)};"
            assert any(text in chain for chain in texts), stack
            (whole if any(chain.startswith(text) for chain in texts) else cut)[stack] = value
    return whole, cut


def self_values(stacks):
    values = Counter()
    for stack, value in stacks.items():
        values[re.sub(r"\[go\.shape\..*\]", "", stack.rsplit(";", 1)[-1])] += value
    return values


def test_cpu_stacks_cut_at_64_get_their_chains_back():
    shared = [*numbered("shared", 40), "fork"]
    chains = [
        ["serve", *numbered("a", 30), *shared, *numbered("x", 25)],
        ["batch", *numbered("b", 20), *shared, *numbered("y", 25)],
        ["nest", *["descend"] * 150],
    ]
    before, silence = convert(DEEP / "cpu.pb.gz", "--no-go-fixes")
    after, said = convert(DEEP / "cpu.pb.gz")
    whole_before, cut_before = split_by_chain(before, chains)
    whole, cut = split_by_chain(after, chains)
    assert any("main.x25" in stack for stack in cut_before)
    assert cut == {stack: value for stack, value in cut_before.items() if "descend" in stack}
    assert whole_before <= whole
    assert self_values(after) == self_values(before)
    assert "repaired" in said
    assert "repaired" not in silence


def test_heap_stacks_cut_at_128_get_their_chains_back():
    source = (DEEP / "heap" / "main.go").read_text()
    chains = [
        [entry, *(call for letter in first + second for call in ("follow", letter))]
        for entry, first, second in re.findall(r'(\w+)Route += "(\w+)" \+\s+"(\w+)"', source)
    ]
    before, _ = convert(DEEP / "heap.pb.gz", "--type", "alloc_objects", "--no-go-fixes")
    after, _ = convert(DEEP / "heap.pb.gz", "--type", "alloc_objects")
    _, cut_before = split_by_chain(before, chains)
    _, cut = split_by_chain(after, chains)
    assert cut_before.total() > 150
    assert cut.total() <= cut_before.total() / 20
    assert self_values(after) == self_values(before)
    assert any("[go.shape." in stack for stack in before)
    assert not any("[go.shape." in stack for stack in after)


@pytest.mark.parametrize("flags", [(), ("--no-go-fixes",)])
def test_the_server_stores_what_convert_shows_and_counts_it(serve, flags):
    server = serve("--retention=0", *flags)
    data = (DEEP / "heap.pb.gz").read_bytes()
    time = read_pprof(data).time_ns // 10**6
    server.push(data, name="memory")
    expected, said = convert(DEEP / "heap.pb.gz", "--type", "alloc_objects", *flags)
    assert server.stacks("{}", HEAP, start=time - 1000, end=time + 1000) == expected
    repaired = server.metric("fornax_ingest_go_stacks_repaired_total", service="app")
    assert (repaired > 0) == (not flags)
    assert flags or str(int(repaired)) in said


def test_another_language_is_untouched(serve):
    server = serve("--retention=0")
    data = (DEEP / "cpu.pb.gz").read_bytes()
    time = read_pprof(data).time_ns // 10**6
    server.push(data, labels={"pyroscope_spy": "pyspy"})
    assert server.stacks(start=time - 1000, end=time + 1000) == read_pprof(data).stacks()


@pytest.mark.parametrize(
    ("name", "restored", "invented"),
    [
        ("http_service", 0.999, 0.001),
        ("type_checker", 0.08, 0.014),
        ("go_compiler_cpu", 0.45, 0.11),
    ],
)
def test_scores_on_whole_profiles_cut_at_32(corpus, tmp_path, name, restored, invented):
    whole = corpus / "whole" / f"{name}.pb.gz"
    cut, repaired = tmp_path / "cut.pb.gz", tmp_path / "repaired.pb.gz"
    tool = [sys.executable, "-B", need_shared("tools/repair_score.py")]
    subprocess.run([*tool, "cut", whole, cut], check=True)
    run("convert", cut, "--to", "pprof", "-o", repaired)
    words = subprocess.check_output([*tool, "score", whole, repaired], text=True).split()
    assert float(words[1]) >= restored
    assert float(words[3]) <= invented


@pytest.mark.parametrize(
    ("name", "limit", "most"),
    [("cloudwatch_cpu", 64, 0.05), ("cortex_heap", 32, 0.001), ("loki_heap", 32, 0.001)],
)
def test_little_of_a_production_profile_keeps_a_false_root(corpus, name, limit, most):
    path = corpus / "truncated" / f"{name}.pb.gz"
    before, after = convert(path, "--no-go-fixes")[0], convert(path)[0]
    roots = {stack.split(";", 1)[0] for stack in before if stack.count(";") + 1 < limit - 8}
    false = sum(value for stack, value in after.items() if stack.split(";", 1)[0] not in roots)
    assert false <= most * sum(after.values())
    assert self_values(after) == self_values(before)
