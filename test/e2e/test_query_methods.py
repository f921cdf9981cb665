"""What each of Pyroscope's query methods answers."""

import base64
import random
import uuid
from collections import Counter

import pytest

from harness import CPU, Sample, build_pprof, flamegraph_stacks
from query_data import (
    END,
    MEMORY,
    SHOP,
    SHOP_LATER,
    SPAN_A,
    SPAN_B,
    START,
    T0,
    TRACE,
    call_site,
    labels_of,
    levels_of,
    load,
    points_of,
    profile_stacks,
    push_all,
    selection,
)

POD_A = '{pod="a"}'
TRACED = '{service_name="traced"}'
RANGE = {"start": START, "end": END}
UTF8 = {"Accept": "application/json; allow-utf8-labelnames=true"}


@pytest.fixture(scope="module")
def api(module_serve):
    server = module_serve()
    load(server)
    return server


def merged(api, selector=POD_A, **more):
    return api.call("SelectMergeStacktraces", selection(selector, **more))


def stacks(api, selector=POD_A, **more):
    return flamegraph_stacks(merged(api, selector, **more)["flamegraph"])


def series(api, **more):
    return points_of(api.call("SelectSeries", selection(**{"step": 15, **more})))


def test_profile_types(api):
    types = api.call("ProfileTypes", RANGE)["profileTypes"]
    assert [t["ID"] for t in types] == ["memory:inuse_objects:count:space:bytes", MEMORY, CPU]
    assert types[1] == {
        "ID": MEMORY,
        "name": "memory",
        "sampleType": "inuse_space",
        "sampleUnit": "bytes",
        "periodType": "space",
        "periodUnit": "bytes",
    }


def test_label_names_that_need_quotes_are_listed_only_on_request(api):
    request = {"matchers": ['{service_name="shop"}'], **RANGE}
    names = api.call("LabelNames", request)["names"]
    assert names == sorted(names)
    assert {"__name__", "__profile_type__", "pod", "service_name", "zone"} <= set(names)
    assert api.with_headers(UTF8).call("LabelNames", request)["names"] == sorted(
        [*names, "k8s.node"]
    )


def test_label_values_are_those_in_range_that_every_matcher_accepts(api):
    def values(*matchers, **more):
        request = {"name": "pod", "matchers": matchers, **RANGE, **more}
        return api.call("LabelValues", request).get("names", [])

    assert values() == ["a", "b", "c"]
    assert values('{zone="east"}', '{pod!="a"}') == ["b"]
    assert values('{"k8s.node"=~"n."}') == ["c"]
    assert values(start=T0 + 5_001, end=T0 + 57_999) == ["b"]


def test_series(api):
    def sets(client, *names):
        answer = client.call("Series", {"labelNames": names, **RANGE})
        return [list(labels_of(one).items()) for one in answer.get("labelsSet", [])]

    east = ("zone", "east")
    assert sets(api, "zone", "pod") == [
        [],
        [("pod", "a"), east],
        [("pod", "b"), east],
        [("pod", "c")],
    ]
    assert sets(api, "k8s.node") == sets(api, "absent") == []
    assert sets(api.with_headers(UTF8), "k8s.node") == [[], [("k8s.node", "n1")]]
    whole = sets(api)
    assert len(whole) == 6
    assert whole == sorted(whole)


def test_flame_graph_layout(api):
    graph = merged(api)["flamegraph"]
    assert graph["names"] == ["total", "main", "work", "hash", "read", "log"]
    assert levels_of(graph) == [
        [0, 10, 0, 0],
        [0, 10, 0, 1],
        [0, 1, 1, 5, 0, 3, 3, 4, 0, 6, 2, 2],
        [6, 4, 4, 3],
    ]
    assert (graph["total"], graph["maxSelf"]) == ("10", "4")
    assert stacks(api, maxNodes=3) == {"main;other": 4, "main;work": 2, "main;work;hash": 4}
    assert stacks(api, maxNodes=-1) == stacks(api, maxNodes=2**62) == SHOP


def test_no_data_is_an_empty_answer(api):
    nothing = '{pod="absent"}'
    empty = {"names": ["total"], "levels": [{"values": ["0"] * 4}]}
    assert merged(api, nothing) == merged(api, profileTypeID="a:b:c::") == {"flamegraph": empty}
    assert merged(api, nothing, format="PROFILE_FORMAT_TREE") == {}
    assert merged(api, nothing, format="PROFILE_FORMAT_DOT") == {}
    profile = api.call("SelectMergeProfile", selection(nothing))
    assert "sample" not in profile
    assert profile["stringTable"][int(profile["sampleType"][0]["type"])] == "cpu"
    assert series(api, selector=nothing) == []
    assert api.call("SelectHeatmap", selection(nothing, step=15, queryType=1)) == {}
    assert api.call("SelectCallGraph", selection(nothing)) == {"callGraph": {}, "coverage": {}}


def test_both_ends_of_a_range_are_included(api):
    at = T0 + 5_000
    assert stacks(api, start=at, end=at) == SHOP
    assert stacks(api, start=at + 1) == stacks(api, end=at - 1) == {}


def test_times_saturate(api):
    forever = {"start": -(2**63), "end": 2**63 - 1}
    assert stacks(api, **forever) == SHOP
    for step in (0.001, 15, 1e300, "Infinity"):
        [(_, points)] = series(api, selector=POD_A, step=step, **forever)
        assert list(points.values()) == [10]
        request = selection(POD_A, step=step, queryType=1, **forever)
        assert len(api.call("SelectHeatmap", request)["series"][0]["slots"]) == 1


def test_a_sixth_part_of_the_type_and_async_change_nothing(api):
    assert merged(api, profileTypeID=CPU + ":delta") == merged(api)
    assert merged(api, **{"async": {"type": "ASYNC_QUERY_TYPE_FORCE"}}) == merged(api)


def test_tree(api):
    def node(name, own, children):
        return bytes([len(name), *name.encode(), own, children])

    tree = base64.b64decode(merged(api, format="PROFILE_FORMAT_TREE", maxNodes=3)["tree"])
    nodes = [("", 0, 1), ("main", 0, 2), ("work", 2, 1), ("hash", 4, 0), ("other", 4, 0)]
    assert tree == b"".join(node(*one) for one in nodes)


def test_pprof_has_a_period_type_when_the_profile_type_names_none(api):
    request = selection(profileTypeID="memory:alloc_space:bytes::")
    assert api.call("SelectMergeProfile", request)["periodType"] == {}


def test_pprof(api):
    profile = merged(api, TRACED, format="PROFILE_FORMAT_PPROF")["pprof"]["profile"]
    assert profile == api.call("SelectMergeProfile", selection(TRACED))
    assert profile_stacks(profile, lines=True) == {
        "main:9;serve:20": 10,
        "main:9;serve:20;parse:3": 20,
        "main:9;serve:25": 40,
        "main:9;gc:1": 80,
    }
    strings = profile["stringTable"]
    assert strings[0] == ""
    assert strings[int(profile["defaultSampleType"])] == "cpu"
    assert strings[int(profile["periodType"]["unit"])] == "nanoseconds"
    assert int(profile["timeNanos"]) == END * 10**6


def test_pprof_keeps_its_total_when_cut(api):
    cut = profile_stacks(api.call("SelectMergeProfile", selection(POD_A, maxNodes=1)))
    assert cut == {"main;log": 1, "main;read": 3, "main;work": 2, "main;work;other": 4}


def test_go_pgo(api):
    pgo = {"goPgo": {"keepLocations": 2, "aggregateCallees": True}, **call_site("main", "serve")}
    profile = api.call("SelectMergeProfile", selection(TRACED, stackTraceSelector=pgo))
    assert profile_stacks(profile, lines=True) == {"main:9;serve:0": 50, "serve:20;parse:0": 20}
    leaves = {"goPgo": {"keepLocations": 1}}
    dot = merged(api, TRACED, format="PROFILE_FORMAT_DOT", stackTraceSelector=leaves)["dot"]
    assert "parse" in dot
    assert "main" not in dot


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (
            {"stackTraceSelector": call_site("main", "serve")},
            {"main;serve": 50, "main;serve;parse": 20},
        ),
        ({"stackTraceSelector": call_site("serve")}, {}),
        ({"spanSelector": [SPAN_A.upper()]}, {"main;serve": 10, "main;serve;parse": 20}),
        ({"spanSelector": [SPAN_B, SPAN_A]}, {"main;serve": 50, "main;serve;parse": 20}),
        ({"spanSelector": ["0" * 16]}, {}),
        ({"traceIdSelector": [TRACE]}, {"main;serve": 10, "main;serve;parse": 20}),
        ({"profileIdSelector": [str(uuid.UUID(int=1))]}, {}),
        ({"view": {"focus": "pars", "invert": True}}, {"parse;serve;main": 20}),
        ({"view": {"ignore": "gc", "hide": "^serve$"}}, {"main": 50, "main;parse": 20}),
        ({"view": {"hide": "main"}, "stackTraceSelector": call_site("gc")}, {"gc": 80}),
        ({"view": {"hide": "."}}, {"": 150}),
    ],
)
def test_filters_hold_in_every_method(api, filters, expected):
    request = selection(TRACED, **filters)
    total = sum(expected.values())
    assert stacks(api, TRACED, **filters) == expected
    pprof = merged(api, TRACED, format="PROFILE_FORMAT_PPROF", **filters)["pprof"]["profile"]
    assert profile_stacks(pprof) == expected
    diff = api.call("Diff", {"left": selection(POD_A), "right": request})["flamegraph"]
    assert flamegraph_stacks(diff, "right") == expected
    assert int(api.call("SelectCallGraph", request)["callGraph"].get("total", 0)) == total
    assert int(api.call("SelectFunctions", request).get("total", 0)) == total
    details = api.call("SelectFunctionDetails", {**request, "function": "main"})
    assert int(details.get("selectionTotal", 0)) == total
    if filters.keys() <= {"view", "stackTraceSelector"}:
        assert series(api, selector=TRACED, **filters) == ([({}, {30: total})] if total else [])


def test_span_profile(api):
    answer = api.call("SelectMergeSpanProfile", selection(TRACED, spanSelector=[SPAN_B]))
    assert flamegraph_stacks(answer["flamegraph"]) == {"main;serve": 40}
    tree = selection(TRACED, format="PROFILE_FORMAT_TREE")
    assert api.call("SelectMergeSpanProfile", tree) == api.call("SelectMergeStacktraces", tree)


def test_diff(api):
    right = selection('{pod="b"}', end=T0 + 10_000)
    graph = api.call("Diff", {"left": selection(POD_A), "right": right})["flamegraph"]
    assert (flamegraph_stacks(graph, "left"), flamegraph_stacks(graph, "right")) == (
        SHOP,
        SHOP_LATER,
    )
    assert [graph[key] for key in ("leftTicks", "rightTicks", "total", "maxSelf")] == [
        "10",
        "6",
        "16",
        "5",
    ]


def test_diff_is_joined_before_it_is_cut(api):
    """Cut on its own to four nodes, either side would lose what the other one keeps."""
    sides = {
        "left": selection(POD_A, maxNodes=2),
        "right": selection('{pod="b"}', end=T0 + 10_000, maxNodes=4),
    }
    graph = api.call("Diff", sides)["flamegraph"]
    assert flamegraph_stacks(graph, "left") == {
        "main;read": 3,
        "main;work": 2,
        "main;work;other": 4,
        "main;other": 1,
    }
    assert flamegraph_stacks(graph, "right") == {"main;read": 5, "main;work;other": 1}


def test_series_grid_hangs_on_start(api):
    assert series(api) == [({}, {15: 16, 30: 30, 60: 7})]
    # The first point reaches back a step, and what follows the last grid time is left out.
    assert series(api, start=T0 + 20_000) == [({}, {20: 16, 35: 30})]
    assert series(api, step=5, start=T0 + 10_000, end=T0 + 10_000) == [({}, {10: 16})]


def test_series_groups_are_ranked_and_limited(api):
    answer = series(api, groupBy=["zone", "pod", "zone"])
    assert [(list(labels.items()), points) for labels, points in answer] == [
        ([("zone", "east"), ("pod", "b")], {15: 6, 30: 30}),
        ([("zone", "east"), ("pod", "a")], {15: 10}),
        ([("pod", "c")], {60: 7}),
    ]
    assert series(api, groupBy=["zone", "pod"], limit=2) == answer[:2]
    assert series(api, groupBy=["zone", "pod"], limit=-1) == answer


def test_series_average_counts_profiles_without_the_function_too(api):
    average = {"aggregation": "TIME_SERIES_AGGREGATION_TYPE_AVERAGE"}
    assert series(api, **average) == [({}, {15: 8, 30: 30, 60: 7})]
    assert series(api, function="log", **average) == [({}, {15: 0.5})]


def test_an_exemplar_leads_to_its_profile(api):
    request = selection(step=15, groupBy=["zone"], exemplarType="EXEMPLAR_TYPE_INDIVIDUAL")
    [exemplar] = api.call("SelectSeries", request)["series"][0]["points"][0]["exemplars"]
    assert (exemplar["timestamp"], exemplar["value"]) == (str(T0 + 5_000), "10")
    assert labels_of(exemplar)["pod"] == "a"
    assert "zone" not in labels_of(exemplar)
    assert str(uuid.UUID(exemplar["profileId"])) == exemplar["profileId"]
    assert stacks(api, "{}", profileIdSelector=[exemplar["profileId"]]) == SHOP


def test_the_parts_of_a_profile_make_one_exemplar(server):
    parts = [
        Sample("f", 1, {"route": "/a", "tier": "web"}),
        Sample("f", 2, {"route": "/b", "tier": "web"}),
    ]
    server.push(build_pprof(parts, time_ms=T0), "shop")
    request = selection(step=15, exemplarType=2, aggregation=1)
    [point] = server.call("SelectSeries", request)["series"][0]["points"]
    assert (point["value"], point["exemplars"][0]["value"]) == (3, "3")
    assert labels_of(point["exemplars"][0])["tier"] == "web"
    assert "route" not in labels_of(point["exemplars"][0])


def test_series_agree_with_a_naive_sum(server):
    rng = random.Random(7)
    rows = [(f"p{rng.randrange(5)}", T0 + rng.randrange(-9_000, 69_000), n + 1) for n in range(400)]
    push_all(
        server,
        [
            ({"service_name": "shop", "pod": pod}, build_pprof({"f": value}, time_ms=at))
            for pod, at, value in rows
        ],
    )
    for step in (1, 700, 8_000, 100_000):
        expected = Counter()
        for pod, at, value in rows:
            slot = max(0, -((T0 - at) // step)) * step
            if at >= T0 - step and T0 + slot <= END:
                expected[pod, slot / 1000] += value
        for exemplars in (1, 2):
            answer = series(server, step=step / 1000, groupBy=["pod"], exemplarType=exemplars)
            assert all(list(points) == sorted(points) for _, points in answer)
            assert {
                (labels["pod"], at): value
                for labels, points in answer
                for at, value in points.items()
            } == expected


def test_heatmap_of_profiles(api):
    request = selection(step=25, queryType="HEATMAP_QUERY_TYPE_INDIVIDUAL", exemplarType=2)
    [heatmap] = api.call("SelectHeatmap", request)["series"]
    first, last = heatmap["slots"]
    assert (int(first["timestamp"]), int(last["timestamp"])) == (T0 + 25_000, T0 + 75_000)
    assert first["yMin"] == last["yMin"] == [6 + int(i * (24 / 20)) for i in range(20)]
    assert {i: n for i, n in enumerate(first["counts"]) if n} == {0: 1, 4: 1, 19: 1}
    assert [exemplar["value"] for exemplar in first["exemplars"]] == ["6", "10", "30"]
    [busiest] = api.call("SelectHeatmap", {**request, "groupBy": ["pod"], "limit": 1})["series"]
    assert labels_of(busiest) == {"pod": "b"}


def test_heatmap_of_spans(api):
    request = selection(TRACED, step=15, queryType="HEATMAP_QUERY_TYPE_SPAN", exemplarType=3)
    [slot] = api.call("SelectHeatmap", request)["series"][0]["slots"]
    found = [
        (e["spanId"], e.get("traceId"), e.get("profileId"), e["value"]) for e in slot["exemplars"]
    ]
    assert found == [(SPAN_A, TRACE, None, "30"), (SPAN_B, None, None, "40")]


def test_profile_stats(api, server):
    assert server.call("GetProfileStats") == {}
    assert api.call("GetProfileStats") == {
        "dataIngested": True,
        "oldestProfileTime": str(T0 + 5_000),
        "newestProfileTime": str(T0 + 58_000),
    }


def test_analyze_query(api):
    answer = api.call("AnalyzeQuery", {"query": CPU + '{zone="east"}', **RANGE})
    assert answer["queryImpact"]["totalQueriedSeries"] == "2"
    assert int(answer["queryImpact"]["totalBytesInTimeRange"]) > 0
    assert sum(int(scope.get("profileCount", 0)) for scope in answer["queryScopes"]) == 3
    assert sum(int(scope.get("sampleCount", 0)) for scope in answer["queryScopes"]) == 7
    assert api.call("AnalyzeQuery", RANGE)["queryImpact"]["totalQueriedSeries"] == "6"
