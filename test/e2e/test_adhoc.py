"""AdHocProfileService: files that are kept apart from all series."""

import base64
import json

import pytest

from cluster_support import Cluster, at_once
from drilldown import UPLOADS, save_setting, settings_of, stacks_of, upload, uploads_of
from harness import CPU, DATA, SAMPLE, build_pprof, folded_stacks, now_ms, run, wait_for
from places import failure

FILES = [
    SAMPLE,
    DATA / "jfr/example.jfr",
    DATA / "otlp/example.json",
    *(DATA / "formats" / f"shop.{e}" for e in ("cpuprofile", "folded", "nflxprofile", "perf")),
    *(DATA / "formats" / name for name in ("shop.speedscope.json", "shop.tree", "detailed.prof")),
    DATA / "formats/single.flamebearer.json",
    *(DATA / "dumps" / name for name in ("heap.pb.gz", "heap.txt", "goroutines.txt")),
    *(DATA / "dumps" / name for name in ("cpu-a.gperftools", "inuse.jemalloc", "sampled.tcmalloc")),
]
TWO_TYPES = [("samples", "count"), ("cpu", "nanoseconds")]


def get(client, made, **more):
    return client.call(UPLOADS + "Get", {"id": made["id"], **more})


def diff(client, left, right, **more):
    return client.call(UPLOADS + "Diff", {"left_id": left["id"], "right_id": right["id"], **more})


def query(client, made, kind=None):
    details = made["details"]
    kind = kind or details["profileTypeIds"][0]
    selector = f'{{__upload__="{made["id"]}"}}'
    return client.stacks(selector, kind, start=details["start"], end=details["end"])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_format_reads_as_convert_reads_it(shared, path):
    made = upload(shared, path.name, path.read_bytes())
    assert made["profileType"] == made["profileTypes"][0]
    for name in made["profileTypes"]:
        expected = folded_stacks(run("convert", path, "--to", "folded", "--type", name).stdout)
        answer = get(shared, made, profile_type=name, max_nodes=-1)
        assert (answer["profileType"], stacks_of(answer)) == (name, expected)
    assert query(shared, made) == folded_stacks(run("convert", path, "--to", "folded").stdout)


def test_an_upload_answers_as_drilldown_expects(shared):
    content = build_pprof({"main;a": [1, 10], "main;b": [2, 20]}, types=TWO_TYPES, time_ms=10**9)
    made = upload(shared, "größe <b>.pb.gz", content)
    assert (made["name"], made["profileTypes"]) == ("größe <b>.pb.gz", ["samples", "cpu"])
    assert abs(int(made["uploadedAt"]) - now_ms()) < 60_000
    assert int(made["details"]["expiresAt"]) - int(made["uploadedAt"]) == 31 * 86_400_000
    assert stacks_of(made) == {"main;a": 1, "main;b": 2}
    assert get(shared, made) == made
    graph = json.loads(get(shared, made, profile_type="cpu")["flamebearerProfile"])
    assert (graph["metadata"]["sampleRate"], graph["timeline"]) == (10**9, None)
    assert stacks_of(get(shared, made, max_nodes=2)) == {"main;b": 2, "main;other": 1}
    assert uploads_of(shared)[0] == {k: made[k] for k in ("id", "name", "uploadedAt", "details")}
    error = failure(lambda: get(shared, made, profile_type="cpuu"))
    assert error.message == 'no sample type "cpuu": profile_type can be samples, cpu'


def test_a_size_that_is_named_samples_keeps_its_unit(shared):
    made = upload(shared, "heap", (DATA / "formats/double.flamebearer.json").read_bytes())
    assert json.loads(made["flamebearerProfile"])["metadata"]["units"] == "bytes"


def test_a_type_that_is_not_utf8_is_shown_and_does_not_spoil_the_list(shared):
    names = {"types": [("T~", "U~")], "period_type": ("P~", "Q~")}
    content = build_pprof({"main": 5}, **names, duration_ms=0, period=1, compress=False)
    made = upload(shared, "odd", content.replace(b"~", b"\xff"))
    assert stacks_of(made) == query(shared, made) == {"main": 5}
    assert uploads_of(shared)[0]["details"] == made["details"]


def test_two_uploads_are_compared_by_a_type_that_both_have(shared):
    both = upload(shared, "a", build_pprof({"main;a": [1, 10]}, types=TWO_TYPES))
    timed = upload(shared, "b", build_pprof({"main;a": 30, "main;b": 5}))
    text = upload(shared, "c", b"main;a 4\n")
    answer = diff(shared, both, timed)
    assert answer["profileTypes"] == ["cpu"]
    assert stacks_of(answer, "left") == {"main;a": 10}
    assert stacks_of(answer, "right") == {"main;a": 30, "main;b": 5}
    assert stacks_of(diff(shared, text, both), "right") == {"main;a": 1}
    assert stacks_of(diff(shared, both, both, profile_type="cpu"), "right") == {"main;a": 10}
    assert "no sample type in common" in failure(lambda: diff(shared, text, timed)).message
    assert failure(lambda: diff(shared, both, timed, profile_type="samples")).status == 400


def test_an_upload_is_in_no_series_but_can_be_compared_with_one(server):
    server.push({"main;live": 7}, "shop")
    gauges = ["fornax_store_logs", "fornax_ingest_profiles_total"]
    before = [server.metric(name) for name in gauges], server.call("GetProfileStats")
    made = upload(server, "shop.pb.gz", build_pprof({"main;file": 3}))
    assert query(server, made, CPU) == {"main;file": 3}
    assert server.stacks() == server.stacks('{__upload__=""}') == {"main;live": 7}
    assert server.stacks('{__upload__=~".+"}') == {}
    assert ([server.metric(name) for name in gauges], server.call("GetProfileStats")) == before
    baseline = {"labelSelector": f'{{__upload__="{made["id"]}"}}'}
    table = server.select("SelectFunctions", baseline=baseline, divisor="DIVISOR_NONE")
    assert (table["total"], table["baselineTotal"]) == ("7", "3")


def test_bad_files_are_refused_and_nothing_is_kept(serve):
    server = serve("--max-profile-size", "1KiB")
    refusals = {
        "is not base64": {"profile": "a*bc"},
        "empty": {"name": "a"},
        "--max-profile-size": {"profile": base64.b64encode(b"main;work 1\n" * 100).decode()},
        "over the limit of 255": {"name": "n" * 256, "profile": "YSAxCg=="},
        "max_nodes": {"profile": "YSAxCg==", "maxNodes": -2},
    }
    for cause, request in refusals.items():
        error = failure(lambda r=request: server.call(UPLOADS + "Upload", r))
        assert (error.code, cause in error.message) == ("invalid_argument", True), error
    for name in "../manifest", "0" * 32:
        assert failure(lambda n=name: get(server, {"id": n})).code == "not_found"
    assert not (server.data / "tenants").exists()

    wrapped = base64.encodebytes(b"main;work 1\n" * 20 + b"stray\n").decode()
    made = server.call(UPLOADS + "Upload", {"profile": wrapped})
    assert (stacks_of(made), len(made["notes"])) == ({"main;work": 20}, 1)


def test_uploads_outlast_a_kill_and_can_be_deleted(server):
    first, second = (upload(server, name, f"{name} 1\n".encode()) for name in "ab")
    server.kill()
    server.start()
    assert [one["name"] for one in uploads_of(server)] == ["b", "a"]
    assert at_once(lambda _: get(server, first), range(8)) == [first] * 8
    assert server.call(UPLOADS + "Delete", first) == {}
    for gone in get, query:
        assert failure(lambda g=gone: g(server, first)).code == "not_found"
    assert [path.name for path in server.data.glob("tenants/*/files/*")] == [second["id"]]


def test_an_upload_expires_as_it_was_promised(serve, tmp_path):
    flags = ["--data", tmp_path]
    server = serve(*flags, "--upload-retention", 0)
    lasting = upload(server, "lasting", b"a 1\n")
    server.stop()
    server = serve(*flags, "--upload-retention", "100ms")
    brief = upload(server, "brief", b"a 1\n")
    wait_for(lambda: failure(lambda: get(server, brief)), "the upload to expire")
    server.restart()
    assert [one["name"] for one in uploads_of(server)] == ["lasting"]
    assert [path.name for path in tmp_path.glob("tenants/*/files/*")] == [lasting["id"]]


def test_admin_finds_damage_and_deletes_a_tenant_whole(server):
    broken, sound = (upload(server, name, f"{name} 1\n".encode()) for name in "ab")
    save_setting(server, "a", "b")
    server.stop()
    folder = server.data / "tenants/anonymous"
    (folder / "files" / broken["id"]).write_text("a 2\n")
    (folder / "settings").write_bytes((folder / "settings").read_bytes()[:-1])
    server.start()
    assert failure(lambda: get(server, broken)).code == "data_loss"
    assert failure(lambda: save_setting(server, "a", "c")).code == "data_loss"
    assert "damage in 2 of" in run("admin", "verify", "--url", server.url, status=1).stderr
    run("admin", "verify", "--url", server.url, "--drop-damaged")
    assert (settings_of(server), get(server, sound)) == ({}, sound)
    assert [one["id"] for one in uploads_of(server)] == [sound["id"]]

    everything = ["{}", "--tenant", "anonymous", "--from", 0, "--until", "now"]
    said = run("admin", "delete", *everything, "--url", server.url)
    assert "2 of its documents and files" in said.stdout
    assert failure(lambda: get(server, sound)).code == "not_found"
    assert not [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.outside
def test_every_pod_has_the_same_uploads_at_once(serve, seaweed):
    cluster = Cluster(serve, seaweed)
    cluster.pod("writer")
    pods = cluster.queriers()
    made = at_once(lambda i: upload(pods[i % 3], f"n{i}", SAMPLE.read_bytes()), range(6))
    assert {one["id"] for one in uploads_of(pods[0])} == {one["id"] for one in made}
    assert [get(pod, made[0]) for pod in pods] == [made[0]] * 3
    assert sum(query(pods[1], made[0]).values()) == 15_030_000_000
    pods[2].call(UPLOADS + "Delete", made[0])
    assert {failure(lambda p=pod: query(p, made[0])).code for pod in pods} == {"not_found"}
    cluster.verify()
