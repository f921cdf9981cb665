"""The calls of Grafana's data source, Profiles Drilldown and profilecli, as each one sends them.

Binary messages are written and read by field number, so these tests also pin the wire format.
"""

import gzip
import struct

import pytest

from harness import CPU, flamegraph_stacks, now_ms, read_pprof
from harness.wire import field, fields, message, numbers
from query_data import (
    END,
    SHOP,
    SPAN_B,
    START,
    T0,
    TRACE,
    labels_of,
    load,
    profile_stacks,
    selection,
)

DATA_SOURCE = {"Connect-Protocol-Version": "1", "Connect-Timeout-Ms": "30000"}
PROFILECLI = {
    "Connect-Protocol-Version": "1",
    "Accept": "*/*;allow-utf8-labelnames=true",
    "Content-Encoding": "gzip",
    "Authorization": "Bearer for-a-proxy",
    "X-Pyroscope-Collect-Diagnostics": "true",
    "X-Scope-OrgID": "ignored",
}
POD_A = message(CPU, '{pod="a"}', START, END)
TRACED = message(CPU, '{service_name="traced"}', START, END)
SHOP_PODS = message(CPU, '{service_name="shop"}', START, END) + field(5, "pod")


@pytest.fixture(scope="module")
def api(module_serve):
    server = module_serve()
    load(server)
    return server


def post(api, headers, method, body):
    headers = {"Content-Type": "application/proto", "Accept-Encoding": "gzip", **headers}
    body = gzip.compress(body) if "Content-Encoding" in headers else body
    reply = api.request("POST", f"/querier.v1.QuerierService/{method}", body, headers=headers)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/proto"), reply.text
    return gzip.decompress(reply.body) if reply.headers["Content-Encoding"] else reply.body


def double(number, value):
    return bytes([number << 3 | 1]) + struct.pack("<d", value)


def flamegraph(body):
    graph = fields(fields(body)[1][0])
    levels = [numbers(fields(level)[1]) for level in graph[2]]
    assert graph[3] == [levels[0][1]]
    return flamegraph_stacks({"names": [name.decode() for name in graph[1]], "levels": levels})


def series_by_pod(body):
    found = {}
    for one in map(fields, fields(body)[1]):
        points = [(p[2][0], struct.unpack("<d", p[1][0])[0]) for p in map(fields, one[2])]
        found[fields(one[1][0])[2][0].decode()] = points
    return found


def test_data_source_health_check_asks_about_1970(api):
    assert post(api, DATA_SOURCE, "ProfileTypes", message(1000, 4000)) == b""


@pytest.mark.parametrize("hours", [None, 1])
def test_data_source_type_picker(api, hours):
    """Some releases send no range at all, and others an end in the future."""
    body = message(now_ms() - 3_600_000, now_ms() + 3_600_000) if hours else b""
    cpu = fields(fields(post(api, DATA_SOURCE, "ProfileTypes", body))[1][-1])
    assert [cpu[number][0].decode() for number in (1, 2, 4, 5, 6, 7)] == [CPU, *CPU.split(":")]


def test_data_source_labels(api):
    assert b"zone" in fields(post(api, DATA_SOURCE, "LabelNames", message("{}", START, END)))[1]
    empty_matcher = message("pod", "", START, END)
    assert fields(post(api, DATA_SOURCE, "LabelValues", empty_matcher))[1] == [b"a", b"b", b"c"]


def test_data_source_series(api):
    body = SHOP_PODS + double(6, 15) + field(9, 1) + field(10, 2)
    answer = post(api, DATA_SOURCE, "SelectSeries", body)
    assert series_by_pod(answer) == {"b": [(T0 + 15_000, 6), (T0 + 30_000, 30)]}
    exemplar = fields(fields(fields(fields(answer)[1][0])[2][1])[4][0])
    assert (exemplar[1], exemplar[4]) == ([T0 + 25_000], [30])
    by_id = message(CPU, "{}", START, END) + field(8, exemplar[2][0])
    assert flamegraph(post(api, DATA_SOURCE, "SelectMergeStacktraces", by_id)) == {"main;work": 30}


def test_data_source_flame_graph(api):
    drilldown = message(CPU, '{service_name="shop",pod="a",}', START, END, 16384)
    assert flamegraph(post(api, DATA_SOURCE, "SelectMergeStacktraces", drilldown)) == SHOP
    trace = post(api, DATA_SOURCE, "SelectMergeStacktraces", TRACED + field(10, TRACE))
    assert flamegraph(trace) == {"main;serve": 10, "main;serve;parse": 20}


def test_data_source_span_profile(api):
    body = message(CPU, "{}", SPAN_B, START, END, 16384)
    assert flamegraph(post(api, DATA_SOURCE, "SelectMergeSpanProfile", body)) == {"main;serve": 40}


def test_data_source_heatmap_with_a_fractional_step(api):
    body = POD_A + double(5, 60 / 64) + field(7, 1) + field(8, 2)
    slot = fields(fields(fields(post(api, DATA_SOURCE, "SelectHeatmap", body))[1][0])[2][0])
    assert slot[1] == [T0 + 6 * 937]
    assert struct.unpack("<20d", slot[2][0]) == (10,) * 20
    assert numbers(slot[3]) == [0] * 19 + [1]


def test_drilldown_start_up(api):
    assert api.call("GetProfileStats")["dataIngested"] is True
    assert api.call("settings.v1.SettingsService/Get") == {}
    flags = api.call("capabilities.v1.FeatureFlagsService/GetFeatureFlags")["featureFlags"]
    assert {flag["name"] for flag in flags if flag.get("enabled")} == {
        "functionProjections",
        "utf8LabelNames",
        "v2StorageLayer",
    }
    names = ["service_name", "__profile_type__"]
    sets = api.call("Series", {"start": START, "end": END, "labelNames": names, "matchers": []})
    assert len(sets["labelsSet"]) == 4
    assert labels_of(sets["labelsSet"][2]) == {"__profile_type__": CPU, "service_name": "shop"}


def test_drilldown_labels(api):
    matchers = [f'{{__profile_type__="{CPU}", service_name="shop",}}']
    request = {"matchers": matchers, "start": START, "end": END}
    assert "pod" in api.call("LabelNames", request)["names"]
    assert api.call("LabelValues", {**request, "name": "zone"}) == {"names": ["east"]}


def test_drilldown_function_details_mix_spellings(api):
    request = {
        "profile_typeID": CPU,
        "label_selector": '{service_name="traced",}',
        "start": START,
        "end": END,
        "stackTraceSelector": {"call_site": [{"name": "main"}, {"name": "gc"}]},
        "maxNodes": 500,
    }
    profile = api.call("SelectMergeProfile", request)
    assert profile_stacks(profile, lines=True) == {"main:9;gc:1": 80}
    assert {profile["stringTable"][int(f["filename"])] for f in profile["function"]} == {
        "main.go",
        "gc.go",
    }
    assert {location["mappingId"] for location in profile["location"]} == {
        profile["mapping"][0]["id"]
    }


def test_drilldown_pprof_export(api):
    assert read_pprof(post(api, {}, "SelectMergeProfile", POD_A + field(5, 16384))).stacks() == SHOP


def test_drilldown_diff_both_ways(api):
    sides = {
        "left": selection('{pod="a",}', maxNodes=16384),
        "right": selection('{pod="c",}', maxNodes=16384),
    }
    by_rpc = api.call("Diff", sides)["flamegraph"]
    parameters = {"max-nodes": 16384}
    for name, side in sides.items():
        parameters |= {
            f"{name}Query": CPU + side["labelSelector"],
            f"{name}From": START,
            f"{name}Until": END,
        }
    by_route = api.get("/pyroscope/render-diff", parameters).json()
    for graph in (by_rpc, by_route):
        assert flamegraph_stacks(graph, "left") == SHOP
        assert flamegraph_stacks(graph, "right") == {"main;idle": 7}
    assert (by_route["leftTicks"], by_route["rightTicks"]) == (10, 7)
    assert (by_route["metadata"]["format"], by_route["timeline"]) == ("double", None)


def cli_pprof(api, body):
    answer = post(api, PROFILECLI, "SelectMergeStacktraces", body + field(6, 4))
    return read_pprof(fields(fields(answer)[5][0])[1][0]).stacks()


def test_profilecli_query_profile(api):
    assert cli_pprof(api, POD_A) == SHOP
    assert cli_pprof(api, TRACED + field(11, SPAN_B)) == {"main;serve": 40}
    call_site = field(1, message("main")) + field(1, message("gc"))
    assert cli_pprof(api, TRACED + field(7, call_site)) == {"main;gc": 80}
    names_only = post(api, PROFILECLI, "SelectMergeStacktraces", POD_A + field(6, 2))
    assert fields(names_only)[2][0].startswith(b"\0\0\1\4main\0\3\4work")


def test_profilecli_go_pgo(api):
    pgo = field(7, field(2, message(1, 1)))
    assert cli_pprof(api, TRACED + pgo) == {"serve": 50, "parse": 20, "gc": 80}


def test_profilecli_series_and_cardinality(api):
    [labels] = fields(
        post(api, PROFILECLI, "Series", message('{pod="c"}') + field(3, START) + field(4, END))
    )[2]
    assert message("k8s.node", "n1") in fields(labels)[1]
    names = fields(post(api, PROFILECLI, "LabelNames", message("{}", START, END)))[1]
    assert b"k8s.node" in names
    for name in names:
        assert fields(post(api, PROFILECLI, "LabelValues", message(name, "{}", START, END)))[1]


def test_profilecli_top_takes_the_range_as_one_step(api):
    body = message(CPU, '{service_name="shop"}', START + 1, END - 1, "pod") + double(6, 59.998)
    answer = series_by_pod(post(api, PROFILECLI, "SelectSeries", body))
    assert answer == {"b": [(END - 1, 36)], "a": [(END - 1, 10)], "c": [(END - 1, 7)]}


@pytest.mark.parametrize("step_ms", [1001, 2002, 4015])
def test_a_step_of_whole_milliseconds_is_exact(api, step_ms):
    """In floating point, each of these times 1000 falls just short. The profile is at the end."""
    end = T0 + 5_000
    body = message(CPU, '{pod="a"}', end - step_ms, end, "pod") + double(6, step_ms / 1000)
    assert series_by_pod(post(api, PROFILECLI, "SelectSeries", body)) == {"a": [(end, 10)]}


def test_profilecli_ready(api):
    assert api.with_headers({"Accept": PROFILECLI["Accept"]}).get("/ready").status == 200
