"""Every kind of query over the profiles of pyroscope_profiles.py, to compare two servers by."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from cluster_support import at_once
from harness import CPU, Client, Server, Stacks, is_empty_graph, read_pprof, wait_for
from pyroscope_profiles import ALWAYS, GOROUTINES, HEAP, SPANS, TRACES, Push, time_of

KEEP_ALL = ["--multi-tenant", "--retention", "0"]
EARLY = {"start": time_of(0), "end": time_of(41)}
LATE = {"start": time_of(41) + 1, "end": ALWAYS["end"]}


def selecting(**more: Any) -> dict[str, Any]:
    return {"profileTypeID": CPU, "labelSelector": "{}", **ALWAYS, **more}


def heap(**more: Any) -> dict[str, Any]:
    return selecting(profileTypeID=HEAP, **more)


SERVE = {"callSite": [{"name": "main"}, {"name": "serve"}]}
SUMS = [
    ("SelectMergeStacktraces", selecting()),
    ("SelectMergeStacktraces", selecting(maxNodes=3)),
    ("SelectMergeStacktraces", selecting(format=2)),
    ("SelectMergeStacktraces", selecting(format=3)),
    ("SelectMergeStacktraces", selecting(**EARLY)),
    ("SelectMergeStacktraces", selecting(labelSelector='{pod!="api-1",endpoint=""}')),
    ("SelectMergeStacktraces", selecting(traceIdSelector=TRACES[:1])),
    ("SelectMergeStacktraces", selecting(view={"invert": True, "hide": "walk"})),
    ("SelectMergeStacktraces", selecting(view={"middleOut": "peek", "ignore": "grow"})),
    ("SelectMergeStacktraces", selecting(view={"focus": "route"})),
    ("SelectMergeStacktraces", selecting(stackTraceSelector=SERVE)),
    ("SelectMergeStacktraces", heap()),
    ("SelectMergeStacktraces", heap(sumSnapshots=True)),
    ("SelectMergeSpanProfile", selecting(spanSelector=SPANS[:2])),
    ("Diff", {"left": selecting(**EARLY), "right": selecting(**LATE)}),
    ("Diff", {"left": heap(**EARLY), "right": heap(**LATE)}),
    ("SelectCallGraph", selecting(maxNodes=5)),
    ("SelectCallGraph", selecting(baseline=EARLY, **LATE)),
    ("SelectFunctions", selecting()),
    ("SelectFunctions", selecting(groupBy=["service_name", "pod"], baseline=EARLY)),
    ("SelectFunctions", heap(groupBy=["pod"])),
    ("SelectFunctions", selecting(labelSelector='{endpoint="/pay"}', baseline=EARLY)),
    ("SelectFunctions", selecting(profileTypeID=GOROUTINES, groupBy=["queue"])),
    ("SelectFunctionDetails", selecting(function="peek", sandwich=True)),
    ("SelectFindings", selecting(profileTypeID="")),
    ("SelectSeries", selecting(step=15)),
    ("SelectSeries", selecting(step=60, groupBy=["service_name", "region"], aggregation=1)),
    ("SelectSeries", selecting(step=600, groupBy=["pod"], exemplarType=2)),
    ("SelectSeries", selecting(step=600, function="walk")),
    ("SelectSeries", selecting(step=600, stackTraceSelector=SERVE)),
    ("SelectSeries", heap(step=60)),
    ("SelectSeries", selecting(profileTypeID=GOROUTINES, step=120)),
    ("SelectHeatmap", selecting(step=600, queryType=1, groupBy=["service_name"])),
    ("SelectHeatmap", selecting(step=600, queryType=2)),
]
LISTS = [
    ("Series", ALWAYS),
    ("Series", {"labelNames": ["pod"], "matchers": ['{region="west"}'], **EARLY}),
    ("LabelNames", ALWAYS),
    ("LabelValues", {"name": "pod", **ALWAYS}),
    ("LabelValues", {"name": "service_name", **EARLY}),
    ("ProfileTypes", ALWAYS),
    ("GetProfileStats", {}),
]

QUERY = {"query": f"{CPU}{{}}", "from": ALWAYS["start"], "until": ALWAYS["end"]}
SIDES = {f"{side}{key.title()}": QUERY[key] for side in ("left", "right") for key in QUERY}
ROUTES = [
    ("/pyroscope/render", {**QUERY, "groupBy": "pod"}),
    ("/pyroscope/render-diff", {**SIDES, "leftUntil": EARLY["end"]}),
    ("/pyroscope/label-values", {**QUERY, "query": "{}", "label": "region"}),
    ("/fornax/node-graph", QUERY),
    *(("/fornax/export", {**QUERY, "format": form}) for form in ("top", "folded", "dot", "svg")),
]


def _call(client: Client, method: str, request: dict[str, Any]) -> Any:
    """Pyroscope's profile IDs are random, and decide between exemplars of equal value."""

    def without_ids(message: dict[str, Any]) -> dict[str, Any]:
        return {"value": message["value"]} if "profileId" in message else message

    return json.loads(json.dumps(client.call(method, request)), object_hook=without_ids)


def _pprof(client: Client) -> Any:
    """Its tables are in no set order."""
    profile = read_pprof(client.get("/fornax/export", {**QUERY, "format": "pprof"}).body)
    samples: Counter[Any] = Counter()
    for frames, values in profile.samples:
        samples[tuple(frames)] += values[0]
    return profile.types, samples


def assert_same_answers(server: Client, reference: Client, tenant: str = "team-a") -> None:
    server, reference = server.tenant(tenant), reference.tenant(tenant)
    for query in SUMS + LISTS:
        expected = _call(reference, *query)
        assert len(str(expected)) > 30 and not is_empty_graph(expected), query
        assert _call(server, *query) == expected, query
    for route in ROUTES:
        expected = reference.get(*route)
        assert expected.status == 200, expected.text
        assert server.get(*route).text == expected.text, route
    assert _pprof(server) == _pprof(reference)


def send(server: Client, pushes: Iterable[Push]) -> None:
    at_once(lambda push: push.send(server), list(pushes))


def reader(serve: Callable[..., Server], bucket: Path | str, *flags: object, **more: Any) -> Server:
    """Once it has listed the bucket."""
    server = serve("--pyroscope-bucket", bucket, "--multi-tenant", *flags, **more)
    wait_for(lambda: server.get("/ready").status == 200, "the bucket to be listed")
    return server


def service_stacks(server: Client, service: str = "api", tenant: str = "team-a") -> Stacks:
    return server.tenant(tenant).stacks(f'{{service_name="{service}"}}', **ALWAYS)
