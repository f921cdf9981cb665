"""What inverting leaves alone, and the frame filter, in each method that takes them."""

import random
import re

import pytest

from harness import CPU, Frame, RpcError, Sample, build_pprof, flamegraph_stacks, run
from harness.wire import field, message
from query_data import END, START, T0, call_site, points_of, profile_stacks, selection

STACKS = {"main;log": 1, "main;read": 2, "main;work": 4, "main;work;hash": 8, "gc;mark;hash": 16}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    samples = [
        Sample([Frame(name, "x.c", 7) for name in stack.split(";")], value)
        for stack, value in STACKS.items()
    ]
    path = tmp_path_factory.mktemp("filters") / "shop.pb.gz"
    path.write_bytes(build_pprof(samples, time_ms=T0 + 5_000))
    return path


@pytest.fixture(scope="module")
def api(module_serve, file):
    server = module_serve()
    server.push(file.read_bytes(), "shop")
    return server


def costs(answer):
    return {
        row["name"]: (int(row.get("self", 0)), int(row["total"])) for row in answer["functions"]
    }


@pytest.mark.parametrize("view", [{}, {"middleOut": "work"}, {"hide": "hash"}])
def test_inverting_changes_no_fact(api, view):
    for method, more in [
        ("SelectFunctions", {"groupBy": ["service_name"]}),
        ("SelectFunctions", {"baseline": {"start": START, "end": END - 1}}),
        ("SelectFunctionDetails", {"function": "work", "sandwich": True}),
        ("SelectCallGraph", {}),
        ("SelectMergeStacktraces", {"format": "PROFILE_FORMAT_DOT"}),
        ("SelectSeries", {"function": "main", "step": 10}),
    ]:
        upright = api.call(method, selection(view=view, **more))
        assert upright
        assert api.call(method, selection(view={**view, "invert": True}, **more)) == upright


def test_an_inverted_call_site_is_a_path_of_the_drawing(api):
    request = selection(view={"invert": True}, stackTraceSelector=call_site("hash", "work"))
    assert costs(api.call("SelectFunctions", request)) == {
        "hash": (8, 8),
        "work": (0, 8),
        "main": (0, 8),
    }
    series = api.call("SelectSeries", {**request, "step": 10, "function": "main"})
    assert points_of(series) == [({}, {10: 8})]


@pytest.mark.parametrize("flags", [(), ("--function", "work"), ("--to", "dot", "--title", "t")])
def test_inverting_changes_no_table_of_the_command_line(api, file, flags):
    server = ["{}", "--url", api.url]
    for command in (["convert", file], ["query", *server], ["diff", file, *server]):
        assert run(*command, *flags, "--invert").stdout == run(*command, *flags).stdout


def test_an_inverted_drawing_leaves_self_with_the_leaves():
    svg = run("convert", "-", "--invert", "--to", "svg", stdin=b"main;leaf 5\n").stdout
    assert "<title>leaf\ntotal 5 (100%)\nself 5 (100%)</title>" in svg
    assert "<title>main\ntotal 5 (100%)</title>" in svg


def test_an_exported_table_is_upright(api):
    query = {"query": CPU + "{}", "format": "top"}
    table = api.get("/fornax/export", {**query, "invert": "true"}).text
    assert table == api.get("/fornax/export", query).text
    assert table.splitlines()[2].endswith("hash")


def passes(stack, frames):
    def found(key, match):
        return [any(match(text, name) for name in stack.split(";")) for text in frames[key]]

    return all(
        found("includeFunctionNames", str.__eq__) + found("includeFunctionNameRegexes", re.search)
    ) and not any(
        found("excludeFunctionNames", str.__eq__) + found("excludeFunctionNameRegexes", re.search)
    )


@pytest.mark.parametrize("seed", range(24))
def test_every_method_honours_the_frame_filter(api, seed):
    rng = random.Random(seed)
    names, patterns = ["main", "hash", "work", "mai"], ["a", "^[mw]", "s.$", "og"]
    frames = {
        f"{verb}Function{what}": rng.sample(texts, rng.choice([0, 0, 0, 1, most]))
        for verb, most in (("include", 2), ("exclude", 1))
        for what, texts in (("Names", names), ("NameRegexes", patterns))
    }
    site = ["main"][: seed % 2]
    kept = {
        stack: value
        for stack, value in STACKS.items()
        if passes(stack, frames) and stack.split(";")[: len(site)] == site
    }
    total = sum(kept.values())
    request = selection(stackTraceSelector={"frameFilter": frames, **call_site(*site)})
    assert flamegraph_stacks(api.call("SelectMergeStacktraces", request)["flamegraph"]) == kept
    assert profile_stacks(api.call("SelectMergeProfile", request)) == kept
    series = points_of(api.call("SelectSeries", {**request, "step": 10}))
    assert series == ([({}, {10: total})] if total else [])
    assert int(api.call("SelectFunctions", request).get("total", 0)) == total
    assert int(api.call("SelectCallGraph", request)["callGraph"].get("total", 0)) == total
    details = api.call("SelectFunctionDetails", {**request, "function": "hash"})
    assert int(details.get("selectionTotal", 0)) == total
    for side, other in (("left", "right"), ("right", "left")):
        diff = api.call("Diff", {side: request, other: selection()})["flamegraph"]
        assert (flamegraph_stacks(diff, side), flamegraph_stacks(diff, other)) == (kept, STACKS)


def test_the_frame_filter_sees_stored_names_and_keeps_locations(api):
    only = {"frameFilter": {"includeFunctionNames": ["work"]}}
    hidden = api.call(
        "SelectMergeStacktraces", selection(stackTraceSelector=only, view={"hide": "work"})
    )
    assert flamegraph_stacks(hidden["flamegraph"]) == {"main": 4, "main;hash": 8}
    profile = api.call("SelectMergeProfile", selection(stackTraceSelector=only))
    assert profile_stacks(profile, lines=True) == {"main:7;work:7": 4, "main:7;work:7;hash:7": 8}
    assert len(profile["mapping"]) == 1


@pytest.mark.parametrize(
    "frames",
    [
        {"excludeFunctionNameRegexes": ["a", "("]},
        {"includeFunctionNameRegexes": ["a"] * 33},
        {"includeFunctionNames": ["main"] * 64},
        {"excludeFunctionNames": ["main"] * 1025},
    ],
)
def test_a_bad_frame_filter_is_refused(api, frames):
    request = selection(stackTraceSelector={"frameFilter": frames}, step=10)
    for method in ("SelectMergeStacktraces", "SelectMergeProfile", "SelectSeries"):
        with pytest.raises(RpcError, match="frame_filter") as refusal:
            api.call(method, request)
        assert refusal.value.code == "invalid_argument"


def test_the_frame_filter_with_inlined_frames_empty_stacks_and_exemplars(api):
    def push(seconds, samples):
        """A sample is a value and its locations. Location 2 is `work`, with `hash` inlined."""
        parts = [field(1, message(1, 2)), field(9, (T0 + seconds * 1000) * 10**6)]
        parts += [field(2, message(bytes(ids), value)) for value, *ids in samples]
        parts += [field(4, message(1, 0, 0, message(1))), field(11, message(1, 2))]
        parts += [field(4, message(2, 0, 0, message(3)) + field(4, message(2)))]
        parts += [field(5, message(number, number + 2)) for number in (1, 2, 3)]
        parts += [field(6, text) for text in ["", "cpu", "nanoseconds", "main", "work", "hash"]]
        api.push(b"".join(parts), "inlined")

    def asking(**frames):
        return selection('{service_name="inlined"}', stackTraceSelector={"frameFilter": frames})

    def total(**frames):
        return sum(profile_stacks(api.call("SelectMergeProfile", asking(**frames))).values())

    push(1, [(1, 2, 1), (100, 1), (1000,)])
    push(2, [(2, 2, 1)])
    push(15, [(10, 1)])
    assert total(includeFunctionNames=[], excludeFunctionNameRegexes=[]) == 1113
    assert total(excludeFunctionNames=["absent"]) == 113
    assert total(excludeFunctionNames=["hash"]) == total(excludeFunctionNames=["work"]) == 110
    hashing = asking(includeFunctionNames=["hash"], includeFunctionNameRegexes=["as"])
    (series,) = api.call("SelectSeries", {**hashing, "step": 10, "exemplarType": 2})["series"]
    (point,) = series["points"]
    assert (point["value"], point["exemplars"][0]["value"]) == (3, "2")
