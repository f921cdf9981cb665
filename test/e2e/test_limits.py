"""--limits-file: each limit on each way in, the label rules, and a file that changes."""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster_support import at_once
from harness import CPU, Sample, build_pprof, now_ms, run, wait_for
from otlp_writer import Request, protobuf
from places import BRISK, bulk, failure
from scrape_support import ALLOCATED, BLOCKED, IN_USE, Process, Target, heap, total
from test_otlp import export
from test_otlp_batches import grpc, one_sample
from uploads import ingest, series, visible

LIMITS = """
x-slow: &slow {ingest_rate: 1B/s, ingest_burst: 1KiB}
x-tidy: &tidy
  drop_labels: [pod, "req_*"]
  rename_labels: {req_zone: zone, a: b, b: a}
defaults:
  series: 1000
overrides:
  slow-push: *slow
  slow-ingest: *slow
  slow-otlp: *slow
  slow-flood: *slow
  anonymous: *slow
  steady: {ingest_rate: 40kB/s, ingest_burst: 1kB}
  full: {stored_bytes: 10KiB}
  few: {series: 3}
  few-otlp: {series: 2}
  few-flood: {series: 50}
  tidy: {<<: *tidy, series: 0}
  merged: {<<: *tidy, series: 1}
  heavy: {query_memory: 64KiB}
  crowded: {query_memory: 3MiB}
  serial: {query_threads: 1}
  sly: {query_threads: 1, query_memory: 1GiB}
  007: {retention: 2h}
"""


@pytest.fixture(scope="module")
def limits(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "limits.yaml"
    path.write_text(LIMITS)
    return path


@pytest.fixture(scope="module")
def shared(module_serve, limits):
    return module_serve("--multi-tenant", "--limits-file", limits, "--threads", 2, *BRISK)


def refusals(server, tenant, limit):
    return server.metric("fornax_tenant_refusals_total", tenant=tenant, limit=limit)


def names(error, tenant, limit):
    return f'tenant "{tenant}" has reached its limit {limit}' in error


def labels_of(client, service):
    return sorted((visible(one) for one in series(client, service)), key=str)


def test_one_large_profile_passes_and_its_debt_is_refused_as_retryable(shared):
    slow = shared.tenant("slow-push")
    plain = build_pprof({"x" * 5000: 1}, time_ms=now_ms(), compress=False)
    assert len(gzip.compress(plain)) < 1024
    slow.push(gzip.compress(plain))
    error = failure(lambda: slow.push({"main": 1}))
    assert (error.code, error.status) == ("unavailable", 503)
    assert names(error.message, "slow-push", "ingest_rate")
    assert slow.stacks() == {"x" * 5000: 1}
    assert shared.metric("fornax_tenant_ingested_bytes_total", tenant="slow-push") == len(plain)
    assert refusals(shared, "slow-push", "ingest_rate") == 1
    assert shared.metric("fornax_requests_total", code="rate_limited") >= 1
    assert not shared.metric("fornax_requests_total", code="unavailable")


def test_plain_routes_get_429_with_the_time_to_wait(shared):
    slow = shared.tenant("slow-ingest")
    ingest(slow, gzip.compress(b"main 1\n" * 300))
    reply = ingest(slow, "main 1", status=429)
    assert 1000 < int(reply.headers["Retry-After"]) <= 2100 - 1024 + 1
    slow = shared.tenant("slow-otlp")
    export(slow, gzip.compress(protobuf(one_sample("s" * 2000))), content_encoding="gzip")
    assert "ingest_rate" in export(slow, one_sample("s"), 429).json()["message"]


def test_otlp_over_grpc_gets_unavailable_on_both_ports(serve, limits):
    server = serve("--limits-file", limits)
    assert "only tenant is anonymous" in server.log
    assert "grpc-status: 0" in grpc(server.grpc, protobuf(one_sample("s" * 2000)))[0]
    for address in server.grpc, server.http:
        headers, _ = grpc(address, protobuf(one_sample("s")))
        assert "grpc-status: 14" in headers and "ingest_rate" in headers


def test_a_flood_of_pushes_gets_its_rate_and_no_more(shared):
    steady, body = shared.tenant("steady"), "x" * 3997 + " 1\n"
    began = time.monotonic()

    def flood(_):
        statuses = []
        for _ in range(8):
            statuses.append(steady.request("POST", "/ingest?name=app", body.encode()).status)
            time.sleep(0.05)
        return statuses

    statuses = sum(at_once(flood, range(4)), [])
    taken = statuses.count(200)
    assert set(statuses) == {200, 429}
    assert 2 <= taken <= 1 + (1000 + 40_000 * (time.monotonic() - began)) / len(body)
    assert total(steady, CPU) == taken * 10**7


def test_a_client_that_sends_again_at_once_is_slowed(shared):
    slow = shared.tenant("slow-flood")
    ingest(slow, "main 1\n" * 300)
    began = time.monotonic()
    for _ in range(24):
        ingest(slow, "main 1", status=429)
    assert time.monotonic() - began > 0.5  # 20 are answered at once, and then 2 a second


def test_a_full_quota_refuses_for_good_until_room_is_made(shared):
    full = shared.tenant("full")
    full.push(bulk(30_000))
    wait_for(lambda: shared.metric("fornax_tenant_stored_bytes", tenant="full") > 10240, "a block")
    error = failure(lambda: full.push({"main": 1}))
    assert (error.code, error.status) == ("failed_precondition", 400)
    assert names(error.message, "full", "stored_bytes")
    assert "Retry-After" not in ingest(full, "main 1", status=400).headers
    export(full, one_sample("s"), 400)
    assert full.stacks() == bulk(30_000)
    everything = ["{}", "--tenant", "full", "--from", 0, "--until", "now+1h"]
    run("admin", "delete", *everything, "--url", shared.url)
    full.push({"main": 1})


def labelled(name, count):
    samples = [Sample("main", 1, {name: str(i)}) for i in range(count)]
    return build_pprof(samples, time_ms=now_ms())


def test_new_series_are_refused_whole_and_the_old_ones_go_on(shared):
    few = shared.tenant("few")
    few.push({"main": 1}, labels={"pod": "a"})
    error = failure(lambda: few.push(labelled("id", 3), labels={"pod": "a"}))
    assert error.code == "failed_precondition" and names(error.message, "few", "series")
    assert "has 1, and this would add 3" in error.message
    few.push(labelled("id", 2), labels={"pod": "a"})
    ingest(few, "main 1", "app{pod=b}", status=400)
    few.push({"main": 10}, labels={"pod": "a"})
    assert few.stacks() == {"main": 13}
    assert refusals(shared, "few", "series") == 2
    assert shared.metric("fornax_ingest_refused_total", reason="quota") >= 2
    wait_for(lambda: shared.metric("fornax_tenant_active_series", tenant="few") == 3, "the gauge")


def test_a_refusal_that_is_answered_late_does_not_hold_its_request(serve, limits):
    server, count = serve("--multi-tenant", "--limits-file", limits), 16
    few, samples = server.tenant("few"), [Sample("main", 1, {"id": n}) for n in "abcd"]
    large = build_pprof([*samples, *(Sample(name, 1) for name in bulk(200_000))], compress=False)
    for _ in range(20):
        assert failure(lambda: few.push(labelled("id", 4)))
    before = server.metric("fornax_memory_used_bytes")
    with ThreadPoolExecutor(count) as pool:
        errors = [pool.submit(failure, lambda: few.push(large)) for _ in range(count)]
        wait_for(lambda: refusals(server, "few", "series") == 20 + count, "the refusals")
        time.sleep(0.2)
        assert server.metric("fornax_memory_used_bytes") - before < count / 2 * len(large)
    assert {error.result().code for error in errors} == {"failed_precondition"}


def test_a_flood_of_labels_gets_its_series_and_no_more(shared):
    few = shared.tenant("few-flood")
    errors = at_once(lambda n: failure(lambda: few.push(labelled(f"n{n}", 9))), range(16))
    assert errors.count(None) == 5 and len(series(few, "app")) == 1 + 5 * 9


def test_otlp_tells_of_the_profiles_whose_series_do_not_fit(shared):
    few, r = shared.tenant("few-otlp"), Request()
    for pod in "abca":
        r.add([r.sample("f", values=[1])], {"service.name": "app", "pod": pod})
    partial = export(few, r.message).json()["partialSuccess"]
    assert partial["rejectedProfiles"] == "1" and names(
        partial["errorMessage"], "few-otlp", "series"
    )
    assert total(few, CPU) == 3000
    export(few, one_sample("other"), 400)


def test_a_profile_older_than_its_tenant_keeps_is_refused(shared):
    old = now_ms() - 3 * 3_600_000
    error = failure(lambda: shared.tenant("007").push({"main": 1}, time_ms=old))
    assert error.code == "invalid_argument" and 'tenant "007" keeps by its limit' in error.message
    shared.tenant("7").push({"main": 1}, time_ms=old)


SENT = {"pod": "p", "req_id": "1", "req_zone": "eu", "a": "1", "b": "2"}
KEPT = {"zone": "eu", "a": "2", "b": "1"}


@pytest.mark.parametrize("way", ["push", "samples", "ingest", "otlp", "otlp-samples"])
def test_the_rules_apply_on_every_way_in(shared, way):
    tidy, r, more = shared.tenant("tidy"), Request(), {"service_name": way}
    if way == "push":
        tidy.push({"main": 1}, way, {**SENT, "req_huge": "x" * 20_000})
    elif way == "samples":
        tidy.push(build_pprof([Sample("main", 1, SENT)]), way)
    elif way == "ingest":
        ingest(tidy, "main 1", way + "{" + ",".join(map("=".join, SENT.items())) + "}")
        more["pyroscope_spy"] = "unknown"
    else:
        on_sample, on_resource = (SENT, {}) if "samples" in way else ({}, SENT)
        r.add([r.sample("f", on_sample, values=[1])], {"service.name": way, **on_resource})
        export(tidy, r.message)
    found = [{k: v for k, v in one.items() if k != "service.name"} for one in labels_of(tidy, way)]
    assert [one for one in found if one != more] == [{**more, **KEPT}]


def test_a_label_that_has_the_new_name_already_wins(shared):
    tidy, profile = shared.tenant("tidy"), build_pprof({"main": 1}, time_ms=now_ms())
    for zone in "eu", "us":
        tidy.push(profile, "taken", {"req_zone": zone, "zone": "own"})
    assert labels_of(tidy, "taken") == [{"service_name": "taken", "zone": "own"}]
    assert total(tidy, CPU, '{service_name="taken"}') == 2


def test_merged_series_are_one_and_each_profile_counts_once(shared):
    merged, profile = shared.tenant("merged"), labelled("req_id", 50)
    for pod in "abcab":  # the last two are retries
        merged.push(profile, labels={"pod": pod})
    assert merged.stacks() == {"main": 150}
    assert labels_of(merged, "app") == [{"service_name": "app"}]


def test_levels_and_increases_are_the_same_without_the_label_that_told_pods_apart(shared):
    start = now_ms() - 60_000
    for tenant in "tidy", "plain":
        for step in range(1, 4):
            for pod, size in ("secret-a", 100), ("secret-b", 150):
                dump = heap({"main;a": size * step}, time_ms=start + step * 10_000)
                shared.tenant(tenant).push(dump, "heap", {"pod": f"{tenant}-{pod}"}, name="memory")
        assert total(shared.tenant(tenant), ALLOCATED) == 750
        assert total(shared.tenant(tenant), IN_USE) == 14
    totals = b"".join(path.read_bytes() for path in shared.data.glob("totals/*"))
    assert b"plain-secret" in totals and b"tidy-secret" not in totals


def test_a_scrape_follows_the_rules_and_loses_no_increase_to_the_rate(serve, tmp_path):
    path = tmp_path / "limits.yaml"
    path.write_text("defaults: {ingest_rate: 2kB/s, ingest_burst: 1B, drop_labels: [instance]}")
    with Target(Process({"main;a": 100})) as target:
        scrape = ["--scrape", f"app={target.url}", "--scrape-interval", "40ms"]
        server = serve("--limits-file", path, *scrape)
        wait_for(lambda: refusals(server, "anonymous", "ingest_rate"), "a refusal")
        target.become(Process({"main;a": 250}, waits=3))
        assert (total(server), total(server, BLOCKED)) == (250, 3)
    assert all(one == {"service_name": "app"} for one in labels_of(server, "app"))


def test_a_query_is_held_to_its_tenants_memory(shared):
    for tenant in "heavy", "light":
        shared.tenant(tenant).push(bulk(200_000))
    for tenants in "heavy", "aaa|heavy":
        error = failure(shared.tenant(tenants).stacks)
        assert (error.code, error.status) == ("resource_exhausted", 429)
        assert names(error.message, "heavy", "query_memory")
    assert shared.tenant("light").stacks() == bulk(200_000)
    assert refusals(shared, "heavy", "query_memory") == 2


def test_what_a_query_loads_into_the_cache_is_not_its_tenants_memory(serve, tmp_path):
    (tmp_path / "limits.yaml").write_text("defaults: {query_memory: 1MiB}")
    server = serve("--limits-file", tmp_path / "limits.yaml", "--threads", 1)
    for day in range(12):
        server.push(bulk(100_000), time_ms=now_ms() - day * 86_400_000)
    server.restart()
    assert server.stacks(start=1) == dict.fromkeys(bulk(100_000), 12)
    assert server.metric("fornax_store_cache_bytes") > 2**20


@pytest.mark.parametrize("tenant", ["crowded", "serial", "sly"])
def test_a_flood_of_queries_takes_turns_and_all_are_answered(shared, tenant):
    client, stacks = shared.tenant(tenant), bulk(300_000)
    client.push(stacks)
    asked = [f"a{n}|sly" if tenant == "sly" else tenant for n in range(16)]
    assert at_once(lambda name: shared.tenant(name).stacks(), asked) == [stacks] * 16
    peak = wait_for(
        lambda: shared.metric("fornax_tenant_query_memory_bytes", tenant=tenant), "the gauge"
    )
    assert peak < 3.5 * 2**20


def test_a_change_takes_effect_and_a_bad_file_changes_nothing(serve, tmp_path):
    def publish(version, text):  # as Kubernetes does
        (tmp_path / version).mkdir()
        (tmp_path / version / "limits.yaml").write_text(text)
        (tmp_path / "next").symlink_to(version)
        (tmp_path / "next").rename(tmp_path / "..data")

    publish("1", "{}")
    (tmp_path / "limits.yaml").symlink_to("..data/limits.yaml")
    server = serve("--limits-file", tmp_path / "limits.yaml")
    server.push({"main": 1})
    assert server.metric("fornax_limits_file_valid") == 1

    publish("2", "defaults:\n  series: 1\n")
    wait_for(lambda: server.metric("fornax_limits_file_reloads_total"), "the new limits")
    assert failure(lambda: server.push({"main": 1}, "new")).code == "failed_precondition"

    publish("3", "defaults:\n  series: 5\n  retention: 90\n")
    wait_for(lambda: "keeping the old limits" in server.log, "the complaint")
    assert "limits.yaml: line 3: retention must be" in server.log
    assert not server.metric("fornax_limits_file_valid")
    assert failure(lambda: server.push({"main": 1}, "new")).code == "failed_precondition"


def test_a_server_without_the_file_does_not_report_a_bad_one(server):
    assert "\nfornax_limits_file_valid" not in server.get("/metrics").text


def test_a_bad_file_is_fatal_at_the_start_and_can_be_checked_before(tmp_path, limits):
    assert "tenant 007: retention=2h series=1000\n" in run("limits", limits).stdout
    bad = tmp_path / "bad.yaml"
    bad.write_text("overrides:\n  shop:\n    ingestion_rate_mb: 4\n")
    message = "bad.yaml: line 3: ingestion_rate_mb is Pyroscope's key; fornax has ingest_rate"
    assert message in run("limits", bad, status=1).stderr
    assert message in run("serve", "--limits-file", bad, status=1, cwd=tmp_path).stderr
    assert not (tmp_path / "data").exists()
    assert run("limits", "-", stdin="{}").stdout == "defaults: no limits\n"
