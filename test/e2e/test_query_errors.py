"""Bad requests are refused by name, whether or not there is data to read."""

import pytest

from harness import CPU, RpcError, build_pprof
from query_data import END, SPAN_A, START, T0, TRACE, push_all, selection

# What each method needs beside a selection.
METHODS = {
    "SelectMergeStacktraces": {},
    "SelectMergeSpanProfile": {},
    "SelectMergeProfile": {},
    "SelectSeries": {"step": 15},
    "SelectHeatmap": {"step": 15, "queryType": 1},
    "SelectCallGraph": {},
    "SelectFunctions": {},
    "SelectFunctionDetails": {"function": "f"},
}
PGO = {"goPgo": {"keepLocations": 5}}


@pytest.fixture(scope="module")
def api(module_serve):
    return module_serve()


def assert_refused(api, method, request, part, code="invalid_argument"):
    with pytest.raises(RpcError) as refusal:
        api.call(method, request)
    assert refusal.value.code == code
    assert part in refusal.value.message


@pytest.mark.parametrize(
    ("fault", "part"),
    [
        ({"start": 0}, "missing time range"),
        ({"end": 0}, "missing time range"),
        ({"start": END + 1}, "is after end"),
        ({"profileTypeID": ""}, "profile_typeID"),
        ({"profileTypeID": "a:b:c:d"}, "profile_typeID"),
        ({"profileTypeID": "a:b:c:d:e:f:g"}, "profile_typeID"),
        ({"labelSelector": ""}, "label_selector"),
        ({"labelSelector": '{a="b"'}, "expected , or }"),
        ({"labelSelector": '{a=~"("}'}, "bad regular expression"),
    ],
)
def test_a_bad_selection(api, fault, part):
    for method, needs in METHODS.items():
        assert_refused(api, method, selection(**needs, **fault), part)
    assert_refused(api, "Diff", {"left": selection(**fault), "right": selection()}, "left: ")
    assert_refused(api, "Diff", {"left": selection(), "right": selection(**fault)}, part)


@pytest.mark.parametrize(
    ("method", "fault", "part"),
    [
        ("SelectMergeStacktraces", {"maxNodes": -2}, "max_nodes"),
        ("SelectMergeStacktraces", {"format": 9}, "format"),
        ("SelectMergeStacktraces", {"spanSelector": ["abc"]}, "span_selector"),
        ("SelectMergeStacktraces", {"traceIdSelector": [SPAN_A]}, "trace_id_selector"),
        ("SelectMergeStacktraces", {"profileIdSelector": ["-" * 36]}, "profile_id_selector"),
        (
            "SelectMergeStacktraces",
            {"spanSelector": [SPAN_A], "traceIdSelector": [TRACE]},
            "combined",
        ),
        ("SelectMergeStacktraces", {"spanSelector": [SPAN_A] * 100_001}, "limit of 100000"),
        ("SelectMergeStacktraces", {"stackTraceSelector": PGO}, "go_pgo"),
        ("SelectMergeStacktraces", {"view": {"focus": "("}}, "focus"),
        ("SelectMergeStacktraces", {"view": {"runtime": 9}}, "runtime"),
        ("SelectMergeSpanProfile", {"format": "PROFILE_FORMAT_DOT"}, "format"),
        ("SelectMergeProfile", {"stackTraceSelector": PGO, "maxNodes": 5}, "max_nodes"),
        ("SelectSeries", {"step": 0}, "step"),
        ("SelectSeries", {"step": "NaN"}, "step"),
        ("SelectSeries", {"aggregation": 2}, "aggregation"),
        ("SelectSeries", {"exemplarType": 9}, "exemplar_type"),
        ("SelectSeries", {"stackTraceSelector": PGO}, "go_pgo"),
        ("SelectSeries", {"groupBy": ["a"] * 257}, "group_by"),
        ("SelectHeatmap", {"queryType": 0}, "query_type"),
        ("SelectHeatmap", {"exemplarType": "EXEMPLAR_TYPE_SPAN"}, "exemplar_type"),
        ("SelectHeatmap", {"limit": -1}, "limit"),
        ("SelectHeatmap", {"end": START}, "before end"),
        ("SelectCallGraph", {"maxNodes": -2}, "max_nodes"),
        ("SelectCallGraph", {"stackTraceSelector": PGO}, "go_pgo"),
        ("SelectCallGraph", {"baseline": {"start": START}}, "baseline: missing time range"),
        ("SelectCallGraph", {"baseline": {"labelSelector": "{"}}, "baseline: label_selector"),
        ("SelectFunctions", {"limit": -2}, "limit"),
        ("SelectFunctions", {"nameFilter": "("}, "name_filter"),
        ("SelectFunctions", {"orderBy": 3}, "order_by"),
        ("SelectFunctions", {"divisor": 5}, "divisor"),
        ("SelectFunctions", {"divisor": "DIVISOR_SECOND", "end": START}, "no seconds"),
        ("SelectFunctions", {"direction": 1}, "needs a baseline"),
        ("SelectFunctionDetails", {"function": ""}, "function"),
    ],
)
def test_a_bad_field(api, method, fault, part):
    assert_refused(api, method, selection(**{**METHODS[method], **fault}), part)


def test_a_bad_listing(api):
    for method in ("LabelNames", "LabelValues", "Series"):
        request = {"name": "pod", "start": START, "end": END}
        assert_refused(api, method, {**request, "start": 0, "end": 0}, "missing time range")
        assert_refused(api, method, {**request, "matchers": ["{,}"]}, "matchers")
    assert_refused(api, "LabelValues", {"start": START, "end": END}, "name is missing")
    assert_refused(api, "ProfileTypes", {"start": START}, "missing time range")
    assert_refused(api, "AnalyzeQuery", {"start": START, "end": END, "query": "a:b{}"}, "query")


def test_a_bad_diff(api):
    assert_refused(api, "Diff", {"left": selection()}, "right: this side is missing")
    assert_refused(api, "Diff", {"left": selection(format=2), "right": selection()}, "left: format")


def test_what_is_not_implemented_says_so(api):
    request = selection(step=15, exemplarType="EXEMPLAR_TYPE_SPAN")
    assert_refused(api, "SelectSeries", request, "SelectHeatmap", "unimplemented")


def test_a_sum_that_overflows_is_an_error(server):
    for pod in "ab":
        server.push(build_pprof({"f": 2**62 + 1}, time_ms=T0), "shop", {"pod": pod})
    for method in METHODS.keys() - {"SelectHeatmap"}:
        assert_refused(server, method, selection(**METHODS[method]), "", "out_of_range")
    assert_refused(server, "SelectFunctions", selection(groupBy=["pod"]), "", "out_of_range")
    huge = server.call("SelectFunctions", selection('{pod="a"}'))
    assert huge["functions"][0]["self"] == str(2**62 + 1)


def test_too_many_groups(server):
    profile = build_pprof({"f": 1}, time_ms=T0)
    push_all(server, [({"service_name": "shop", "pod": str(i)}, profile) for i in range(10_001)])
    request = selection(groupBy=["pod"])
    assert_refused(server, "SelectFunctions", request, "limit of 10000", "resource_exhausted")
    # 1,440 steps for each of them.
    day = {"query": CPU, "from": END - 86_400_000, "until": END, "groupBy": "pod"}
    assert server.get("/pyroscope/render", day).json()["code"] == "resource_exhausted"


def test_profile_stats_take_one_tenant(serve):
    both = serve("--multi-tenant").tenant("a|b")
    assert_refused(both, "GetProfileStats", {}, "one tenant")
