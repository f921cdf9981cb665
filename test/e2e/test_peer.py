"""Pushes the same profiles to fornax and to the Pyroscope at --peer URL, and compares the answers.

The peer must run storage v2 without tenants. Each run writes services of its own to it. Queries
stay below the node limit, and away from what docs/differences.md lists.
"""

import base64
import json
import random
import uuid

import pytest

from harness import CPU, Frame, RpcError, Sample, build_pprof, now_ms, run, wait_for
from query_data import (
    END,
    MEMORY,
    SPAN_A,
    SPAN_B,
    START,
    T0,
    TRACE,
    call_site,
    labels_of,
    load,
    profile_stacks,
    selection,
)

RUN = "-" + uuid.uuid4().hex[:8]
OURS = f'{{service_name=~".*{RUN}"}}'
SHOP, TRACED, BUSY = (f'{{service_name="{name}{RUN}"}}' for name in ("shop", "traced", "busy"))
LISTING = {"matchers": [OURS], "start": START, "end": END}
UTF8 = {"Accept": "*/*; allow-utf8-labelnames=true"}


def load_busy(client):
    """Random stacks with recursion and lines, from three pods."""
    rng = random.Random(3)
    frames = [Frame(f"pkg.f{i % 12}", f"f{i % 12}.c", 10 + i) for i in range(30)]
    for tick in range(12):
        samples = [
            Sample(rng.choices(frames, k=rng.randint(1, 6)), rng.randint(1, 10**6))
            for _ in range(60)
        ]
        profile = build_pprof(samples, time_ms=T0 + 1_000 + tick * 4_700)
        client.push(profile, "busy" + RUN, {"pod": f"p{tick % 3}"})


@pytest.fixture(scope="module")
def both(peer, module_serve):
    servers = (module_serve(), peer)
    for server in servers:
        load(server, RUN)
        load_busy(server)

    def totals():
        answers = [server.call("SelectMergeStacktraces", selection(OURS)) for server in servers]
        return {answer["flamegraph"].get("total") for answer in answers}

    wait_for(lambda: len(totals()) == 1, "the peer to show all that was pushed")
    return servers


def compare(both, method, request, view=lambda answer: answer):
    ours, theirs = (view(server.call(method, request)) for server in both)
    assert ours == theirs
    return ours


def comparable(value):
    """Without what is each server's own choice: profile IDs, annotations, and some orders."""
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {k: comparable(v) for k, v in value.items() if k not in ("profileId", "annotations")}
    if "exemplars" in kept:
        kept["exemplars"].sort(key=lambda exemplar: int(exemplar["value"]))
        for exemplar in kept["exemplars"]:
            exemplar["labels"].sort(key=lambda label: label["name"])
    return kept


def by_labels(key):
    return lambda answer: sorted(
        comparable(answer[key]), key=lambda one: list(labels_of(one).items())
    )


def test_profile_types(both):
    def pushed(answer):
        return [one for one in answer["profileTypes"] if one["ID"] in (CPU, MEMORY)]

    assert len(compare(both, "ProfileTypes", {"start": START, "end": END}, pushed)) == 2


@pytest.mark.parametrize("headers", [{}, UTF8])
def test_labels_and_series(both, headers):
    both = [server.with_headers(headers) for server in both]
    for name in compare(both, "LabelNames", LISTING)["names"]:
        compare(both, "LabelValues", {**LISTING, "name": name})
    for names in ([], ["service_name", "__profile_type__"], ["pod", "service_name"]):
        compare(both, "Series", {**LISTING, "labelNames": names}, by_labels("labelsSet"))


def test_profile_stats(both, peer):
    def covers_all(server):
        stats = server.call("GetProfileStats")
        return (
            stats.get("dataIngested")
            and int(stats["oldestProfileTime"]) <= T0 + 1_000
            and int(stats["newestProfileTime"]) >= T0 + 58_000
        )

    def is_counted():
        """Pyroscope counts what it has compacted, and compacts only as more arrives."""
        peer.push({"main": 1}, "filler")
        return covers_all(peer)

    wait_for(is_counted, "the peer to compact", timeout=180)
    assert covers_all(both[0])


SELECTIONS = [
    selection(OURS),
    selection(BUSY, start=T0 + 5_700, end=T0 + 29_200),
    selection(OURS[:-1] + ',pod!~"p[01]|a",zone=""}'),
    selection(OURS, profileTypeID=MEMORY),
    selection(SHOP, stackTraceSelector=call_site("main", "work")),
    selection(TRACED, spanSelector=[SPAN_A, SPAN_B]),
    selection(TRACED, traceIdSelector=[TRACE]),
    selection(SHOP, start=END + 1, end=END + 2),
]


@pytest.mark.parametrize("asked", SELECTIONS)
def test_stacks(both, asked):
    method = "SelectMergeStacktraces"
    compare(both, method, asked)
    compare(both, method, {**asked, "format": 2}, lambda a: base64.b64decode(a.get("tree", "")))
    compare(both, method, {**asked, "format": 3}, lambda a: "digraph" in a.get("dot", ""))
    compare(
        both,
        method,
        {**asked, "format": 4},
        lambda a: profile_stacks(a.get("pprof", {}).get("profile", {}), lines=True),
    )
    compare(both, "Diff", {"left": selection(SHOP), "right": asked})


@pytest.mark.parametrize(
    "name",
    "dotnet.pb go_cpu_labels.pb.gz go_cpu_spans.pb.gz go_mutex.pb.gz java.pb.gz "
    "nodejs.pb.gz python.pb.gz ruby.pb.gz rust.pb.gz".split(),
)
def test_real_profiles(both, corpus, name):
    """But for those with stacks that Go cut, which each server repairs in its own way."""
    service = f"real{RUN}-{name.split('.')[0]}"
    for server in both:
        run("push", "--url", server.url, "--service", service, corpus / "pprof" / name)
    selector = f'{{service_name="{service}"}}'
    listing = {"matchers": [selector], "start": T0, "end": now_ms() + 60_000}
    listed, series = (
        [labels_of(one) for one in server.call("Series", listing)["labelsSet"]] for server in both
    )
    assert all(one in listed for one in series)
    names = {name for one in listed for name in one}
    for one in listed:  # only fornax keeps a series that has no samples
        exactly = ",".join(f"{name}={json.dumps(one.get(name, ''))}" for name in names)
        assert one in series or not both[0].stacks(f"{{{exactly}}}", one["__profile_type__"])
    for profile_type in {one["__profile_type__"] for one in series}:
        ours, theirs = (server.stacks(selector, profile_type) for server in both)
        assert ours == theirs


def test_the_older_methods(both):
    def pprof(profile):
        strings = profile["stringTable"]
        types = [profile["periodType"], *profile["sampleType"]]
        header = [(strings[int(one["type"])], strings[int(one["unit"])]) for one in types]
        return header, profile["period"], profile["timeNanos"], profile_stacks(profile, lines=True)

    compare(both, "SelectMergeProfile", selection(BUSY), pprof)
    pgo = {"goPgo": {"keepLocations": 2}}
    compare(both, "SelectMergeProfile", selection(BUSY, stackTraceSelector=pgo), pprof)
    compare(both, "SelectMergeSpanProfile", selection(TRACED, spanSelector=[SPAN_B]))


@pytest.mark.parametrize(
    "more",
    [
        {"step": 15},
        {"step": 7.5, "start": T0 + 12_345, "groupBy": ["service_name", "pod"]},
        {"step": 60, "groupBy": ["pod"], "limit": 2},
        {"step": 15, "groupBy": ["service_name"], "exemplarType": "EXEMPLAR_TYPE_INDIVIDUAL"},
    ],
)
def test_select_series(both, more):
    assert compare(both, "SelectSeries", selection(OURS, **more), comparable)["series"]


@pytest.mark.parametrize(
    "asked",
    [
        selection(BUSY, step=25, queryType=1, groupBy=["pod"]),
        selection(SHOP, step=15, queryType=1, exemplarType=2),
        selection(TRACED, step=15, queryType=2, exemplarType=3),
    ],
)
def test_heatmap(both, asked):
    assert compare(both, "SelectHeatmap", asked, by_labels("series"))


def test_routes(both):
    render = {"query": CPU + BUSY, "from": START, "until": END}
    diff = {"leftQuery": CPU + SHOP, "leftFrom": START, "leftUntil": END}
    diff |= {"rightQuery": CPU + TRACED, "rightFrom": START, "rightUntil": END}
    for path, parameters in (("/pyroscope/render", render), ("/pyroscope/render-diff", diff)):
        ours, theirs = (server.get(path, parameters).json() for server in both)
        assert "flamebearer" in ours
        assert ours == theirs


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("SelectMergeStacktraces", {"start": 0}),
        ("SelectMergeStacktraces", {"start": END + 1}),
        ("SelectMergeStacktraces", {"profileTypeID": "cpu"}),
        ("SelectMergeStacktraces", {"labelSelector": "{,}"}),
        ("SelectMergeStacktraces", {"spanSelector": [SPAN_A], "traceIdSelector": [TRACE]}),
        ("SelectSeries", {"step": 0}),
        ("LabelValues", {"name": ""}),
    ],
)
def test_refusals(both, method, fault):
    for server in both:
        with pytest.raises(RpcError) as refusal:
            server.call(method, selection(OURS, **fault))
        assert refusal.value.code == "invalid_argument"
