"""`fornax serve --pyroscope-bucket` answers as Pyroscope did, and as a store would."""

import json

import pytest

from cluster_support import SHARES, new_address
from harness import CPU, RpcError, run
from places import LOOPBACK, Directory
from pyroscope_profiles import ALWAYS, GOROUTINES, PUSHES, cpu_stacks, pushes_of
from pyroscope_queries import (
    KEEP_ALL,
    SUMS,
    assert_same_answers,
    reader,
    send,
    service_stacks,
)
from pyroscope_support import CORPUS, FIXTURES, check_answers, unpack
from uploads import ingest


@pytest.fixture(scope="module", params=FIXTURES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def bucket(name, tmp_path_factory):
    return unpack(name, tmp_path_factory.mktemp("bucket"))


@pytest.fixture(scope="module")
def server(bucket, module_serve):
    return reader(module_serve, bucket)


@pytest.fixture(scope="module")
def ordinary(name, module_serve):
    """It was sent what Pyroscope was."""
    server = module_serve(*KEEP_ALL)
    send(server, PUSHES[name])
    return server


def test_the_answers_are_pyroscopes(server, name):
    check_answers(server, name)


@pytest.mark.parametrize("other", CORPUS)
def test_so_are_those_of_the_corpus(serve, tmp_path, other):
    check_answers(reader(serve, unpack(other, tmp_path)), other)


def test_every_query_is_answered_as_by_a_store(server, ordinary):
    assert_same_answers(server, ordinary)


def test_findings_judge_its_samples(server, name):
    """The test above has the same figures from a store. The other buckets have too few profiles."""
    answer = server.tenant("team-a").call("SelectFindings", ALWAYS)
    assert any(examined.get("smallestShare") for examined in answer["examined"]) == (name == "v2")


def test_a_frame_without_a_name_is_kept_unlike_in_pyroscope(server):
    stacks = service_stacks(server, "native")
    assert "libcodec.so!0x2000;libcodec.so!0x2100" in stacks
    assert "main;libcodec.so!0x200;decode" in stacks


def test_an_exemplar_selects_its_profile(server, name):
    client, pushes = server.tenant("team-a"), pushes_of(name, "api")
    selector = '{service_name="api"}'
    answer = client.select(
        "SelectSeries", selector, step=1800, groupBy=["pod"], exemplarType=2, **ALWAYS
    )
    found = [
        (series["labels"][0]["value"], int(exemplar["timestamp"]), exemplar["profileId"])
        for series in answer["series"]
        for point in series["points"]
        for exemplar in point["exemplars"]
    ]
    assert len(found) >= 3
    for pod, time, profile_id in found:
        (push,) = [push for push in pushes if (push.labels["pod"], push.time_ms) == (pod, time)]
        assert client.stacks(profileIdSelector=[profile_id], **ALWAYS) == cpu_stacks([push])


def test_a_label_of_samples_counts_with_zero_where_a_snapshot_lacks_it(
    server, serve, bucket, tmp_path
):
    store = Directory(serve, tmp_path / "data")
    store.admin("import", "--pyroscope-bucket", bucket)
    for client in (server, store.serve(*KEEP_ALL)):
        levels = [
            client.tenant("team-a").stacks(selector, GOROUTINES, **ALWAYS)
            for selector in ("{}", '{queue="mail"}', '{step="send"}')
        ]
        assert levels == [
            {"main;wait": 20, "main;job;read": 15, "main;job;send": 10},
            {"main;job;read": 15, "main;job;send": 10},
            {"main;job;send": 10},
        ]


def test_the_id_of_a_profile_that_was_divided_selects_all_of_it(server, name):
    client, push = server.tenant("team-a"), pushes_of(name, "checkout")[0]
    moment = {"start": push.time_ms, "end": push.time_ms + 1}
    answer = client.select("SelectSeries", '{endpoint="/pay"}', step=1, exemplarType=2, **moment)
    (exemplar,) = answer["series"][0]["points"][0]["exemplars"]
    assert client.stacks(profileIdSelector=[exemplar["profileId"]], **ALWAYS) == cpu_stacks([push])


def test_a_query_is_analysed(server, ordinary):
    request = {"query": f'{CPU}{{service_name="api"}}', **ALWAYS}
    ours, theirs = (s.tenant("team-a").call("AnalyzeQuery", request) for s in (server, ordinary))
    assert int(ours["queryImpact"]["totalBytesInTimeRange"]) > 0
    assert ours["queryImpact"]["totalQueriedSeries"] == theirs["queryImpact"]["totalQueriedSeries"]
    assert sum(int(scope.get("blockCount", 0)) for scope in ours["queryScopes"]) > 0


def test_tenants_are_kept_apart(server, name):
    ours, theirs = pushes_of(name, "api"), pushes_of(name, "api", "team-b")
    assert service_stacks(server) == cpu_stacks(ours)
    assert service_stacks(server, tenant="team-b") == cpu_stacks(theirs)
    assert service_stacks(server, tenant="team-a|team-b") == cpu_stacks(ours + theirs)
    assert service_stacks(server, "templates") == {}
    for stranger in map(server.tenant, ("team", "team-c", "anonymous")):
        assert stranger.stacks(**ALWAYS) == {}
        assert stranger.call("Series", ALWAYS) == stranger.call("GetProfileStats") == {}


@pytest.mark.parametrize("name", ["v2"], indirect=True)
def test_sampled_series_are_listed_but_counted_only_when_named(server):
    client, pushes = server.tenant("team-b"), pushes_of("v2", "thinned", "team-b")

    def over_time(more=""):
        answer = client.select("SelectSeries", f'{{pod=~"thinned.*"{more}}}', step=15, **ALWAYS)
        return sum(point["value"] for point in answer["series"][0]["points"])

    whole, sampled = (
        sum(cpu_stacks(push for push in pushes if push.labels["pod"] == pod).values())
        for pod in ("thinned-0", "thinned-1")
    )
    assert over_time() == sum(service_stacks(server, "thinned", "team-b").values()) == whole
    assert over_time(',__sampled__="true"') == sampled
    assert over_time(',__sampled__=~".*"') == whole + sampled
    assert client.stacks('{__sampled__="true"}', **ALWAYS) == {"": sampled}
    assert "thinned-1" in client.call("LabelValues", {"name": "pod", **ALWAYS})["names"]


def test_peers_share_a_query(serve, bucket, name, ordinary):
    addresses = [new_address() for _ in range(3)]
    sharing = ["--peers", ",".join(addresses), "--fanout-samples", 1, "--peer-timeout", "1m"]
    pods = [reader(serve, bucket, *sharing, "--grpc", address) for address in addresses]
    check_answers(pods[1], name)
    assert_same_answers(pods[0], ordinary)
    for pod in pods:
        assert pod.metric(SHARES) == pod.metric(SHARES, outcome="answered"), pod.log
    assert sum(pod.metric(SHARES, outcome="answered") for pod in pods) > len(SUMS)


def test_it_writes_nothing_and_refuses_pushes(serve, tmp_path):
    def state():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in [tmp_path, *tmp_path.rglob("*")]
        }

    for path in [unpack("both", tmp_path), *tmp_path.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = state()
    server = reader(serve, tmp_path)
    with pytest.raises(RpcError) as refusal:
        server.tenant("team-a").push({"main": 1})
    assert "--data" in refusal.value.message
    reply = ingest(server.tenant("team-a"), "main 1\n", status=refusal.value.status)
    assert "--data" in reply.text
    check_answers(server, "both")
    server.stop()
    assert state() == before
    assert [path.name for path in server.directory.iterdir()] == ["server.log"]


def test_a_missing_directory_is_refused_and_not_made(tmp_path):
    flags = ["--pyroscope-bucket", tmp_path / "mistyped", *LOOPBACK]
    assert "mistyped" in run("serve", *flags, status=1, cwd=tmp_path, timeout=30).stderr
    assert not list(tmp_path.iterdir())


def test_a_store_inside_the_bucket_is_refused(tmp_path):
    flags = ["--pyroscope-bucket", tmp_path, "--data", tmp_path / "fornax", *LOOPBACK]
    assert "never written" in run("serve", *flags, status=2, timeout=30).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("folder", "advice"), [("", "/shared; name that"), ("shared/blocks", "above")]
)
def test_the_wrong_folder_is_an_error_that_tells_the_right_one(serve, tmp_path, folder, advice):
    unpack("v2", tmp_path / "shared")
    server = serve("--pyroscope-bucket", tmp_path / folder)
    with pytest.raises(RpcError, match=advice):
        server.call("ProfileTypes", ALWAYS)


def test_tenants_that_cannot_be_asked_for_are_told_of(serve, tmp_path):
    server = serve("--pyroscope-bucket", unpack("both", tmp_path))
    assert server.stacks(**ALWAYS) == {}
    assert "--multi-tenant" in server.log


def test_allocations_of_v2_do_not_count_among_the_differences_of_v1(serve, tmp_path):
    """The two fixtures stand for one service of which v1 has rows at fewer times."""
    alone = reader(serve, unpack("v1", tmp_path / "v1")).tenant("team-a")
    both = reader(serve, unpack("v2", unpack("v1", tmp_path / "both"))).tenant("team-a")
    metas = [json.loads(p.read_text()) for p in (tmp_path / "v1/team-a").rglob("meta.json")]
    merged = max(metas, key=lambda m: (m["compaction"]["level"], m["maxTime"] - m["minTime"]))
    times = {"start": int(merged["minTime"] * 1000), "end": int(merged["maxTime"] * 1000)}

    def total(client, kind):
        profile_type = f"memory:{kind}:bytes:space:bytes"
        answer = client.select(
            "SelectMergeStacktraces", "{}", profile_type, sumSnapshots=True, **times
        )
        return int(answer["flamegraph"]["total"])

    assert total(both, "inuse_space") > total(alone, "inuse_space")
    assert total(both, "alloc_space") == total(alone, "alloc_space")
