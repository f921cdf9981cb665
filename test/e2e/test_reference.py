"""Flame graphs and call graphs of real profiles, against the slow definition and against pprof."""

import functools
import importlib.util
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType

import pytest

from harness import SAMPLE, go_pprof, need_shared, read_pprof, run

pytestmark = pytest.mark.outside

PROFILES = [
    *(f"pprof/{name}.pb.gz" for name in ("go_cpu_labels", "go_cpu_spans", "go_heap", "go_mutex")),
    *(f"pprof/{name}.pb.gz" for name in ("invalid_utf8", "java", "nodejs", "python", "ruby")),
    "pprof/rust.pb.gz",
    "pprof/dotnet.pb",
    *(
        f"truncated/{name}{variant}.pb.gz"
        for name in ("cloudwatch_cpu", "cortex_heap", "loki_heap")
        for variant in ("", ".upstream")
    ),
]
PPROF_NODE = re.compile(r'^N\d+ \[.* tooltip="(.*) \([^()]*\)" color', re.MULTILINE)


def remembered(function):
    def once(stacks: Counter, kept: set[str] | None = None):
        if kept is not None:
            return function(stacks, kept)
        if function.__name__ not in vars(stacks):
            vars(stacks)[function.__name__] = function(stacks)
        return vars(stacks)[function.__name__]

    return once


@pytest.fixture(scope="module")
def reference() -> ModuleType:
    path = need_shared("tools/reference.py")
    spec = importlib.util.spec_from_file_location("reference", path)
    module = sys.modules["reference"] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_text(), path, "exec"), module.__dict__)  # leaves no __pycache__ there
    # These depend on the stacks alone, and would be most of the time if redone for each limit.
    module.function_values = remembered(module.function_values)
    module.edge_weights = remembered(module.edge_weights)
    return module


@functools.lru_cache(maxsize=1)
def stacks_by_type(reference: ModuleType, path: Path) -> dict[str, Counter]:
    profile = reference.parse_pprof(reference.read_bytes(path))
    return {name: profile.stacks(name) for name, _ in profile.types}


def answer(path: Path, sample_type: str, to: str, max_nodes: int) -> dict:
    flags = ["--no-go-fixes", "--type", sample_type, "--to", to, "--max-nodes", max_nodes]
    return json.loads(run("convert", path, *flags).stdout)


@pytest.fixture(scope="module", params=PROFILES)
def profile(request, corpus) -> Path:
    """Groups the tests by file, so that each is parsed once."""
    return corpus / request.param


@pytest.mark.parametrize("max_nodes", [1, 10, 80, 1000, -1])
def test_the_reference_finds_no_fault(reference, profile, max_nodes):
    for sample_type, stacks in stacks_by_type(reference, profile).items():
        calls = answer(profile, sample_type, "callgraph", max_nodes)["callGraph"]
        assert list(reference.call_graph_faults(stacks, calls, max_nodes)) == [], sample_type
        flames = answer(profile, sample_type, "flamebearer", max_nodes)["flamebearer"]
        assert list(reference.flame_graph_faults(stacks, flames, max_nodes)) == [], sample_type


def assert_as_good_as_pprof(path: Path, sample_type: str, stacks: dict[tuple[str, ...], int]):
    ours = {
        node["name"] for node in answer(path, sample_type, "callgraph", 80)["callGraph"]["nodes"]
    }
    command = [go_pprof(), "-dot", "-symbolize=none", f"-sample_index={sample_type}"]
    drawn = subprocess.run([*command, path], capture_output=True, check=True).stdout.decode()
    theirs = {name.replace('\\"', '"') for name in PPROF_NODE.findall(drawn)}

    def self_of(names: set[str]) -> int:
        return sum(value for stack, value in stacks.items() if stack[-1] in names)

    assert len(ours) == 80 and len(theirs) > 20
    assert 2 * len(ours & theirs) >= len(theirs)
    assert self_of(ours) >= self_of(theirs)


def test_eighty_nodes_tell_as_much_as_those_of_pprof(reference, profile):
    for sample_type, stacks in stacks_by_type(reference, profile).items():
        functions = {name for stack in stacks for name in stack}
        if len(functions) > 80:
            assert_as_good_as_pprof(profile, sample_type, stacks)
        elif functions:
            nodes = answer(profile, sample_type, "callgraph", 80)["callGraph"]["nodes"]
            assert len(nodes) == len(functions)


def test_so_do_those_of_the_sample():
    stacks = read_pprof(SAMPLE.read_bytes()).stacks("cpu")
    assert_as_good_as_pprof(SAMPLE, "cpu", {tuple(s.split(";")): v for s, v in stacks.items()})
