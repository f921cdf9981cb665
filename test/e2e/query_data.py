"""A small set of profiles that the tests of the query API share, and ways to read its answers."""

from collections.abc import Iterable, Mapping
from typing import Any

from harness import CPU, Client, Frame, Sample, Stacks, build_pprof, now_ms, push_series

# A whole minute, recent enough for Pyroscope to take it too.
T0 = (now_ms() // 60_000 - 20) * 60_000
START, END = T0, T0 + 60_000

MEMORY = "memory:inuse_space:bytes:space:bytes"
SPAN_A, SPAN_B = "00000000000000aa", "00000000000000bb"
TRACE = "0123456789abcdef0123456789abcdef"

SHOP = {"main;log": 1, "main;read": 3, "main;work": 2, "main;work;hash": 4}
SHOP_LATER = {"main;read": 5, "main;work;hash": 1}


def load(client: Client, suffix: str = "") -> None:
    """Services shop, traced and heap. `suffix` goes on their names."""
    shop = "shop" + suffix
    client.push(SHOP, shop, {"pod": "a", "zone": "east"}, time_ms=T0 + 5_000)
    client.push(SHOP_LATER, shop, {"pod": "b", "zone": "east"}, time_ms=T0 + 10_000)
    client.push({"main;work": 30}, shop, {"pod": "b", "zone": "east"}, time_ms=T0 + 25_000)
    client.push({"main;idle": 7}, shop, {"pod": "c", "k8s.node": "n1"}, time_ms=T0 + 58_000)
    main, serve = Frame("main", "main.go", 9), Frame("serve", "serve.go", 20)
    traced = [
        Sample([main, serve], 10, {"span_id": SPAN_A, "trace_id": TRACE}),
        Sample(
            [main, serve, Frame("parse", "parse.go", 3)], 20, {"span_id": SPAN_A, "trace_id": TRACE}
        ),
        Sample([main, serve._replace(line=25)], 40, {"span_id": SPAN_B}),
        Sample([main, Frame("gc", "gc.go", 1)], 80),
    ]
    client.push(build_pprof(traced, time_ms=T0 + 30_000), "traced" + suffix)
    heap = build_pprof(
        {"main;cache": (2, 4096)},
        types=[("inuse_objects", "count"), ("inuse_space", "bytes")],
        period_type=("space", "bytes"),
        time_ms=T0 + 40_000,
    )
    client.push(heap, "heap" + suffix, name="memory")


def selection(selector: str = '{service_name="shop"}', **more: Any) -> dict[str, Any]:
    return {"profileTypeID": CPU, "labelSelector": selector, "start": START, "end": END, **more}


def call_site(*names: str) -> dict[str, Any]:
    return {"callSite": [{"name": name} for name in names]}


def push_all(client: Client, profiles: Iterable[tuple[Mapping[str, str], bytes]]) -> None:
    """Many CPU profiles, each with its labels, in one request."""
    series = [
        push_series({"__name__": "process_cpu", **labels}, profile) for labels, profile in profiles
    ]
    client.call("push.v1.PusherService/Push", {"series": series})


def labels_of(message: Mapping[str, Any]) -> dict[str, str]:
    return {pair["name"]: pair["value"] for pair in message.get("labels", [])}


def points_of(answer: Mapping[str, Any]) -> list[tuple[dict[str, str], dict[float, float]]]:
    """Of SelectSeries: each series' labels, and its values by seconds after T0."""
    return [
        (labels_of(one), {(int(p["timestamp"]) - T0) / 1000: p["value"] for p in one["points"]})
        for one in answer.get("series", [])
    ]


def levels_of(graph: Mapping[str, Any]) -> list[list[int]]:
    return [[int(value) for value in level["values"]] for level in graph["levels"]]


def profile_stacks(profile: Mapping[str, Any], lines: bool = False) -> Stacks:
    """Of a google.v1.Profile in JSON. With `lines`, a frame is "name:line"."""
    strings = profile.get("stringTable", [])
    names = {f["id"]: strings[int(f["name"])] for f in profile.get("function", [])}
    frames = {
        location["id"]: [
            names[line["functionId"]] + (f":{line.get('line', 0)}" if lines else "")
            for line in location["line"]
        ]
        for location in profile.get("location", [])
    }
    stacks: Stacks = {}
    for sample in profile.get("sample", []):
        stack = ";".join(reversed([f for i in sample.get("locationId", []) for f in frames[i]]))
        stacks[stack] = stacks.get(stack, 0) + int(sample["value"][0])
    return stacks
