"""Every release must open the stores in test/data whole, and answer alike after rewriting them.

The expected stacks come from a reader of its own.
"""

import hashlib
import shutil
import uuid
from collections import Counter, defaultdict

import pytest

from cluster_support import Cluster
from drilldown import UPLOADS, settings_of, stacks_of, uploads_of
from harness import CPU, DATA, read_pprof, run, wait_for
from store_reader import Manifest, Store
from store_support import HOUR_MS, KEPT_FLAGS, KEPT_MIDNIGHT, store_files

ALWAYS = {"start": 1, "end": 4 * 10**12}
DIGESTS = {
    "store-v1": "f71119f316b61c27ad44668fb21df8a2d8787880e4e41e7c9cc792391fb84ffa",
    "store-v1-s3": "f4108639049df9ceab7c5ff32a598cc528fa0ff8deac85a23358798b44d2e396",
    "store-v2": "ef0d09bc15531961f359914f4641796e4e024ad62d0152eff5a9f0ab5870c0f5",
    "store-v2-s3": "1a133dc6ed2a81805d0126b39ca483e4268a1cf968692b7712e021a94a5e736d",
}


@pytest.mark.parametrize(
    ("name", "version", "blocks", "rows", "rollups", "totals", "retries", "groups_and_recaps"),
    [
        ("store-v1", 1, 4, 191, 68, 0, 2, [(7, 0)]),
        ("store-v1-s3", 1, 5, 76, 36, 0, 3, [(2, 0), (6, 0)]),
        ("store-v2", 2, 5, 138, 74, 4, 2, [(5, 0)]),
        ("store-v2-s3", 2, 5, 181, 36, 6, 3, [(2, 0), (100, 3)]),
    ],
)
def test_it_has_not_been_changed(
    name, version, blocks, rows, rollups, totals, retries, groups_and_recaps
):
    content = b"".join(path.read_bytes() for path in store_files(DATA / name))
    assert hashlib.sha256(content).hexdigest() == DIGESTS[name]
    kept = Store(DATA / name)
    assert [kept.version, *(block.version for block in kept.blocks)] == [version] * (1 + blocks)
    assert (len(kept.rows), kept.retries) == (rows, retries)
    assert (kept.rollups, kept.totals) == (rollups, totals)
    assert [(log.groups, log.recaps) for log in kept.logs] == groups_and_recaps


def added(counters):
    return sum(counters, Counter())


def by_name(stacks):
    return dict(added(Counter({";".join(f.name for f in k): v}) for k, v in stacks.items()))


def check_series(client, labels, rows):
    profile_type = labels["__profile_type__"]
    selector = "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
    query = {"query": profile_type + selector, "from": 1, "until": 4 * 10**9, "format": "pprof"}
    samples = read_pprof(client.get("/fornax/export", query).body).samples
    found = added(Counter({tuple(frames): values[0]}) for frames, values in samples)
    assert found == added(row.stacks for row in rows)

    def stacks(**more):
        return client.stacks(selector, profile_type, **ALWAYS, **more)

    last = rows[-1]
    assert stacks(profileIdSelector=[str(uuid.UUID(bytes=last.id))]) == by_name(last.stacks)
    for span, trace in {ids for row in rows for ids in row.spans}:
        expected = by_name(added(row.spans.get((span, trace), Counter()) for row in rows))
        assert stacks(spanSelector=[span]) == expected
        assert not trace or stacks(traceIdSelector=[trace]) == expected


def check_whole(server, kept):
    series, types = defaultdict(list), defaultdict(list)
    for row in kept.rows:
        series[row.tenant, tuple(row.labels.items())].append(row)
        types[row.tenant, row.labels["__profile_type__"]].append(row.stacks)
    for (tenant, labels), rows in series.items():
        check_series(server.tenant(tenant), dict(labels), rows)
    for (tenant, profile_type), stacks in types.items():
        assert server.tenant(tenant).stacks("{}", profile_type, **ALWAYS) == by_name(added(stacks))


def other_answers(server):
    around = {"start": KEPT_MIDNIGHT - HOUR_MS, "end": KEPT_MIDNIGHT + HOUR_MS}
    whole = {"profileTypeID": CPU, "labelSelector": '{service_name!="huge"}', **around}
    part = {**whole, "start": KEPT_MIDNIGHT - HOUR_MS // 3, "end": KEPT_MIDNIGHT + HOUR_MS // 2}
    queries = [
        ("SelectMergeStacktraces", {**part, "view": {"invert": True}}),
        ("SelectMergeProfile", part),
        ("SelectSeries", {**whole, "step": 60, "groupBy": ["pod"], "exemplarType": 2}),
        ("SelectSeries", {**whole, "step": 900, "groupBy": ["service_name"]}),
        ("SelectSeries", {**whole, "step": 900, "function": "main"}),
        ("SelectHeatmap", {**whole, "step": 900, "queryType": 1}),
        ("SelectFunctions", {**whole, "groupBy": ["service_name"]}),
        ("SelectCallGraph", whole),
        ("Diff", {"left": part, "right": whole}),
        ("Series", around),
        ("LabelValues", {"name": "service_name", **around}),
        ("ProfileTypes", around),
    ]
    answers = [server.tenant(name).call(*query) for name in ("one", "two") for query in queries]
    assert all(answers)
    return answers


def check_rewritten(directory, kept):
    """Each tenant's day is one block of format 2, with the rows that it had."""

    def rows(store):
        return sorted(store.rows, key=lambda row: (row.tenant, row.id, *row.labels.items()))

    now = Store(directory)
    assert [now.version, *(block.version for block in now.blocks)] == [2] * 5 and not now.logs
    assert rows(now) == rows(kept)


@pytest.mark.parametrize("name", ["store-v1", "store-v2"])
def test_a_directory_opens_whole_and_can_be_worked_on(name, serve, tmp_path):
    kept, data = Store(DATA / name), shutil.copytree(DATA / name, tmp_path / "data")
    verified = run("admin", "verify", "--data", data).stdout
    assert verified == f"{len(kept.blocks)} blocks and 1 log checked: all sound\n"
    server = serve("--data", data, *KEPT_FLAGS, "--settle-time", "36500d")
    check_whole(server, kept)
    before = other_answers(server)

    server.tenant("one").push((data / "retry.pb.gz").read_bytes(), "shop", {"pod": "a"})
    server.stop()
    assert run("admin", "compact", "--data", data).stdout.startswith("4 blocks")
    check_rewritten(data, kept)
    check_whole(server.start(), kept)
    assert other_answers(server) == before


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("name", "by"),
    [("store-v1-s3", "admin"), ("store-v1-s3", "compactor"), ("store-v2-s3", "compactor")],
)
def test_a_bucket_opens_whole_and_can_be_worked_on(name, by, serve, seaweed, tmp_path):
    kept, bucket = Store(DATA / name), seaweed.upload(DATA / name)
    verified = run("admin", "verify", "--bucket", bucket, env=seaweed.env).stdout
    assert verified == "5 blocks and 2 logs checked: all sound\n"
    cluster = Cluster(serve, seaweed, *KEPT_FLAGS, bucket=bucket)
    querier = cluster.pod("querier")
    check_whole(querier, kept)
    before = other_answers(querier)
    assert seaweed.get(bucket, "manifest") == (DATA / name / "manifest").read_bytes()

    def is_merged():
        manifest = Manifest(seaweed.get(bucket, "manifest"))
        is_renewed = all(block.index_size for block in manifest.blocks)
        return is_renewed and (len(manifest.blocks), manifest.logs) == (4, [])

    writer = cluster.pod("writer")
    writer.tenant("one").push((DATA / name / "retry.pb.gz").read_bytes(), "shop", {"pod": "a"})
    writer.stop()
    if by == "admin":
        run("admin", "compact", "--bucket", bucket, env=seaweed.env)
    else:
        compactor = cluster.pod("compactor", "--dead-log-age", "1ms", "--settle-time", "1ms")
        wait_for(is_merged, "one block of format 2 for each tenant and day")
        compactor.stop()
    check_rewritten(seaweed.download(bucket, tmp_path), kept)
    wait_for(lambda: querier.metric("fornax_store_blocks") == 4, "the querier to follow")
    for pod in querier, cluster.pod("querier"):
        check_whole(pod, kept)
        assert other_answers(pod) == before
    cluster.verify()


def test_kept_documents_open_whole(serve, tmp_path):
    shutil.copytree(DATA / "documents-v1", tmp_path / "tenants")
    server = serve("--data", tmp_path)
    assert settings_of(server) == {"pluginSettings": '{"maxNodes":4096}'}
    [listed] = uploads_of(server)
    assert (listed["name"], listed["uploadedAt"]) == ("kept.folded", "1798771311020")
    assert stacks_of(server.call(UPLOADS + "Get", listed)) == {"main;work": 3, "main;rest": 4}
    assert server.call("settings.v1.RecordingRulesService/ListRecordingRules")["rules"] == [
        {
            "id": "kept",
            "metricName": "profiles_recorded_kept",
            "profileType": CPU,
            "matchers": [f'{{__profile_type__="{CPU}"}}', '{service_name="shop"}'],
            "groupBy": ["pod"],
            "externalLabels": [{"name": "team", "value": "a"}],
            "generation": "1",
            "stacktraceFilter": {"functionName": {"functionName": "work"}},
        }
    ]
