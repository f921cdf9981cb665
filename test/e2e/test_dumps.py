"""Real dumps of gperftools, jemalloc and Go, against their own tools and their binary twins."""

import re
import subprocess

import pytest

from harness import DATA, folded_stacks, go_pprof, need, read_pprof, run
from uploads import ingest, stored

DUMPS = DATA / "dumps"
HEAP = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
INUSE = {f"memory:{kind}:space:bytes" for kind in ["inuse_objects:count", "inuse_space:bytes"]}
MEMORY = INUSE | {kind.replace("inuse", "alloc") for kind in INUSE}
WORK = "main.(*pool).work"


def convert(*args, **options):
    done = run("convert", *args, "--to", "folded", cwd=DUMPS, **options)
    assert re.fullmatch(r"(fornax: [^;\n]* has frames without names, in .*\n)?", done.stderr)
    return folded_stacks(done.stdout)


def total(name, kind):
    return sum(convert(name, "--type", kind).values())


def sent(server, name):
    ingest(server, (DUMPS / name).read_bytes(), name.replace(".", "_"), format="auto")
    return stored(server, name.replace(".", "_"))


def test_the_heap_profiler_gives_what_the_program_allocated():
    in_use = convert("profiler-a.tcmalloc")
    assert sorted(in_use.values()) == [3000 * 1000, 5 * 700_000]
    assert total("profiler-a.tcmalloc", "alloc_objects") == 100_000 + 3000 + 5
    assert all(re.search(r"libc.so.6!0x\w+;shop!0x\w+;shop!0x\w+$", stack) for stack in in_use)


def test_runs_at_different_load_addresses_merge():
    runs = ["profiler-a.tcmalloc", "profiler-b.tcmalloc"]
    first, second = ((DUMPS / name).read_text().splitlines()[1] for name in runs)
    assert first != second
    once = convert(runs[0], "--type", "alloc_space")
    assert convert(*runs, "--type", "alloc_space") == {s: 2 * value for s, value in once.items()}
    stacks = convert("cpu-a.gperftools", "cpu-b.gperftools")
    assert len({stack.rpartition(";")[0] for stack in stacks if "shop!" in stack[-12:]}) == 1


@pytest.mark.parametrize("name", ["sampled.tcmalloc", "growth.tcmalloc", "inuse.jemalloc"])
def test_memory_belongs_to_the_caller_of_the_allocator(name):
    stacks = convert(name)
    assert any(re.search(r"shop!0x\w+$", stack) for stack in stacks)
    assert not any("malloc" in stack for stack in stacks)


@pytest.mark.outside
@pytest.mark.parametrize(
    ("name", "kinds"), [("accumulated.jemalloc", HEAP), ("inuse.jemalloc", HEAP[2:])]
)
def test_totals_are_jeprofs(name, kinds):
    for kind in kinds:
        command = [
            need("jeprof"),
            "--text",
            "--show_bytes",
            f"--{kind}",
            need("true"),
            DUMPS / name,
        ]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert total(name, kind) == int(re.match(r"Total: (\d+) ", text)[1]), kind


@pytest.mark.outside
@pytest.mark.parametrize(
    "name",
    ["profiler-a.tcmalloc", "sampled.tcmalloc", "growth.tcmalloc", "heap.txt", "cpu-a.gperftools"],
)
def test_totals_are_go_tool_pprofs(name):
    command = [go_pprof(), "-proto", "-symbolize=none", DUMPS / name]
    theirs = read_pprof(subprocess.run(command, capture_output=True, check=True).stdout)
    for kind, _ in theirs.types:
        ours = f"inuse_{kind}" if kind in ("objects", "space") else kind
        assert total(name, ours) == sum(theirs.stacks(kind).values()) > 0, kind


@pytest.mark.parametrize("kind", ["heap", "mutex"])
def test_gos_text_is_stored_as_its_binary_twin_is(shared, kind):
    text = sent(shared, f"{kind}.txt")
    assert text and text == sent(shared, f"{kind}.pb.gz")


def test_threads_are_counted_under_the_binary_profiles_type(shared):
    """Go gives most threads a stack of null addresses, which in text is none."""
    [(kind, stacks)] = sent(shared, "threadcreate.pb.gz").items()
    assert sent(shared, "threadcreate.txt") == {kind: {"": sum(stacks.values())}}


def test_blocking_is_told_from_mutexes(shared):
    binary = sent(shared, "block.pb.gz")
    expected = {"block:" + kind.partition(":")[2]: stacks for kind, stacks in binary.items()}
    assert len(expected) == 2 and sent(shared, "block.txt") == expected


@pytest.mark.parametrize("name", ["goroutine.txt", "goroutines.txt", "panic.log"])
def test_goroutines_are_counted_under_the_binary_profiles_type(shared, name):
    [(kind, stacks)] = sent(shared, name).items()
    assert kind == "goroutines:goroutine:count:goroutine:count"
    assert stacks[WORK] == 3 and sum(stacks.values()) == 4


def test_labels_and_states_select_goroutines():
    route = r'{route="/cart \"é\"\n"}'
    assert convert("goroutine.txt", "--select", route) == {WORK: 2}
    assert sum(convert("goroutine.pb.gz", "--select", route).values()) == 2
    assert convert("panic.log", "--select", '{state="running"}') == {"main.main": 1}
    assert convert("panic.log", "--select", '{created_by="main.main.func1"}') == {WORK: 2}


def test_sigquit_gives_the_stacks_of_a_binary_profile():
    stacks = convert("quit.log")
    [waiting] = [stack for stack in convert("goroutine.pb.gz") if stack.startswith(WORK)]
    assert stacks[waiting] == 3
    headers = re.findall(r"^goroutine [1-9]", (DUMPS / "quit.log").read_text(), re.M)
    assert sum(stacks.values()) == len(headers)


@pytest.mark.parametrize(
    "prefix", ["2026-01-05T10:00:01.123Z ", "web-1  | ", "Jan  5 10:00:01 web shop[7]: ", "    "]
)
def test_a_log_may_put_its_own_words_before_each_line(prefix):
    lines = ["served a;b in 12"] * 20_000 + (DUMPS / "quit.log").read_text().splitlines()
    log = "".join(f"{prefix}{line}\n" for line in [*lines, "exit status 2"])
    assert convert("-", stdin=log[-20_000:]) == convert("quit.log")
    assert convert("-", stdin=log.replace("a;b", "/cart")) == convert("quit.log")


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("profiler-a.tcmalloc", MEMORY),
        ("sampled.tcmalloc", INUSE),
        ("growth.tcmalloc", {kind.replace("memory", "heap_growth") for kind in INUSE}),
        ("accumulated.jemalloc", MEMORY),
        ("inuse.jemalloc", INUSE),
        (
            "cpu-a.gperftools",
            {
                f"process_cpu:{kind}:cpu:nanoseconds"
                for kind in ["cpu:nanoseconds", "samples:count"]
            },
        ),
    ],
)
def test_a_native_profile_is_pushed(shared, name, types):
    service = name.replace(".", "_")
    run("push", "--url", shared.url, "--service", service, DUMPS / name)
    found = stored(shared, service)
    assert set(found) == types
    for kind, stacks in found.items():
        assert stacks == convert(name, "--type", kind)


def test_dumps_are_served_and_compared(serve):
    server = serve(DUMPS / "inuse.jemalloc")
    assert convert("inuse.jemalloc") in stored(server, "inuse").values()
    assert WORK in run("diff", "goroutine.txt", "quit.log", "--to", "folded", cwd=DUMPS).stdout


def test_the_gate_tells_of_frames_without_names():
    runs = ["cpu-a.gperftools", "cpu-b.gperftools"]
    done = run("diff", *runs, "--fail-above=5%", cwd=DUMPS, status=None)
    assert "the right side: " in done.stderr and "has frames without names" in done.stderr
