"""The plain HTTP routes of the read side."""

import pytest
from harness import CPU, flamegraph_stacks
from query_data import END, MEMORY, SHOP, START, T0, load

POD_A = {"query": CPU + '{pod="a"}', "from": START, "until": END}
ALL_PODS = {**POD_A, "query": CPU + '{service_name="shop"}'}


@pytest.fixture(scope="module")
def api(module_serve):
    server = module_serve()
    load(server)
    return server


def get(api, path, parameters):
    reply = api.get(path, parameters)
    assert reply.status == 200, reply.text
    return reply


def render(api, parameters):
    return get(api, "/pyroscope/render", parameters).json()


def test_render(api):
    answer = render(api, {**POD_A, "format": "json"})
    assert flamegraph_stacks(answer) == SHOP
    assert (answer["version"], answer["flamebearer"]["numTicks"], answer["groups"]) == (1, 10, None)
    assert answer["metadata"] == {
        "format": "single",
        "spyName": "",
        "sampleRate": 10**9,
        "units": "samples",
        "name": "cpu",
    }
    assert answer["timeline"] == {
        "startTime": T0 // 1000,
        "samples": [0, 10, 0, 0],
        "durationDelta": 15,
        "watermarks": None,
    }


@pytest.mark.parametrize(
    "spelling",
    [
        {"query": f'{{pod="a",__name__="{CPU}"}}'},
        {"from": START // 1000, "until": END * 10**6},
        {"from": "now-1h", "until": ""},
        {"from": "2001-01-01T00:00:00Z", "until": "9" * 30},
        {"maxNodes": "undefined"},
        {"maxNodes": -1, "max-nodes": 1},
        {"format": "anything"},
    ],
)
def test_render_takes_other_spellings(api, spelling):
    assert flamegraph_stacks(render(api, {**POD_A, **spelling})) == SHOP


def test_render_cuts_and_draws(api):
    assert flamegraph_stacks(render(api, {**POD_A, "max-nodes": 1})) == {"main;other": 10}
    assert get(api, "/pyroscope/render", {**POD_A, "format": "dot"}).text.startswith("digraph")
    assert get(api, "/pyroscope/render", {"query": CPU, "format": "dot"}).body == b""


def test_render_groups(api):
    answer = render(api, {**ALL_PODS, "groupBy": ["zone", "pod"], "until": END + 15_000})
    groups = {name: timeline["samples"] for name, timeline in answer["groups"].items()}
    assert groups == {"east": [0, 16, 30, 0, 0], "*": [0, 0, 0, 0, 7]}
    assert answer["timeline"]["samples"] == [0, 16, 30, 0, 7]
    assert render(api, {**ALL_PODS, "aggregation": "avg"})["timeline"]["samples"] == [0, 8, 30, 0]


@pytest.mark.parametrize(
    ("hours", "step"), [(7, 15), (8, 20), (24, 60), (168, 300), (24 * 365, 21600)]
)
def test_render_picks_its_step_by_the_range(api, hours, step):
    assert (
        render(api, {**POD_A, "from": END - hours * 3_600_000})["timeline"]["durationDelta"] == step
    )


def test_label_values(api):
    def values(**parameters):
        return get(api, "/pyroscope/label-values", parameters).json()

    assert values(label="__name__")[1:] == [MEMORY, CPU]
    assert values(label="pod") == ["a", "b", "c"]
    assert values(label="pod", query='{zone="east"}') == ["a", "b"]
    assert values(label="pod", until="now-50m") == []


@pytest.mark.parametrize(
    ("path", "parameters", "part"),
    [
        ("/pyroscope/render", {}, "query: the profile type is missing"),
        ("/pyroscope/render", {"query": '{pod="a"}'}, "the profile type is missing"),
        ("/pyroscope/render", {"query": CPU + "{"}, "query: selector"),
        ("/pyroscope/render", {**POD_A, "from": "yesterday"}, "from: "),
        ("/pyroscope/render", {**POD_A, "from": 0}, "missing time range"),
        ("/pyroscope/render", {**POD_A, "aggregation": "max"}, "aggregation"),
        ("/pyroscope/render", {**POD_A, "groupBy": b"\xff"}, "groupBy"),
        ("/pyroscope/render-diff", {"leftQuery": CPU}, "rightQuery"),
        ("/pyroscope/render-diff", {"leftQuery": CPU, "rightQuery": MEMORY}, "same profile type"),
        ("/pyroscope/label-values", {}, "label is missing"),
    ],
)
def test_refusals(api, path, parameters, part):
    reply = api.get(path, parameters)
    assert (reply.status, reply.json()["code"]) == (400, "invalid_argument")
    assert part in reply.json()["message"]
