"""Writers, queriers and compactors over a bucket: the answers of one process, whatever fails.

They run on SeaweedFS, and with --stores on every store.
CLUSTER_ROUNDS=N repeats the disruptions under load N times.
"""

import base64
import contextlib
import http.client
import itertools
import json
import os
import random
import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chart_support import NAMESPACE, Release
from cluster_load import Load
from cluster_support import SHARES, Cluster, Hold, at_once, frozen, wait_until_ready, with_hosts
from harness import (
    CPU,
    Frame,
    RpcError,
    Sample,
    build_pprof,
    is_empty_graph,
    now_ms,
    run,
    wait_for,
)
from s3_support import KEY_ID, SECRET
from transport import make_certificate

pytestmark = pytest.mark.cluster

DAY = 86_400_000
NOON = (now_ms() // DAY - 1) * DAY + DAY // 2  # yesterday's
ALL_DAYS = {"start": NOON - 2 * DAY - 1000, "end": NOON + DAY // 4}
SERVICES = 16
SPAN, TRACE = "00000000000000a1", "0123456789abcdef0123456789abcdef"
READ = "fornax_store_block_read_bytes_total"
SMALL_CACHE = ["--cache-size", "1MiB"]  # beside which no block is so small as to be fetched whole
OTHERS = ["minio", "azurite", "fake-gcs-server"]
MERGE_SLICES = "fornax.peer.v1.PeerService/MergeSlices"


def uploads(turn):
    """Of each service, on three days. `spread` is the least of each profile's large stacks, and the
    largest of all."""
    chance = random.Random(turn)
    for service, day in itertools.product(range(SERVICES), range(3)):
        samples = [Sample(f"main;local{service}_{day}_{i}", 5000) for i in range(6)]
        samples.append(Sample("main;spread", 1000))
        for _ in range(12):
            stack = [
                Frame(f"pkg/{name}.f", f"{name}.go", chance.randrange(1, 4))
                for name in chance.choices("abcd", k=chance.randrange(1, 6))
            ]
            labels = {"span_id": SPAN, "trace_id": TRACE} if chance.random() < 0.3 else {}
            samples.append(Sample(["main", *stack], chance.randrange(1, 9), labels))
        profile = build_pprof(samples, time_ms=NOON - day * DAY + turn * 60_000)
        yield "cart" if service < 4 else "shop", profile, f"s{service}", {"pod": f'p"\\\n{turn}'}


def feed(writers, turn):
    def push(numbered):
        number, (tenant, *upload) = numbered
        writers[number % len(writers)].tenant(tenant).push(*upload)

    at_once(push, list(enumerate(uploads(turn))))


def selecting(**more):
    return {"profileTypeID": CPU, "labelSelector": "{}", **ALL_DAYS, **more}


BASELINE = {"start": NOON - 2 * DAY, "end": NOON - DAY // 2}
EXEMPLARS = ("SelectSeries", selecting(step=3600, groupBy=["pod"], exemplarType=2))
AT_B = {"callSite": [{"name": "pkg/b.f"}]}
BOTH_WAYS = {"functionTree": {"direction": 3, "selection": 2, "maxDepth": 4}}
AROUND_B = {"format": 6, "formatOptions": BOTH_WAYS, "stackTraceSelector": AT_B}
SHARED_QUERIES = [
    ("SelectMergeStacktraces", selecting(maxNodes=3)),
    ("SelectMergeStacktraces", selecting(maxNodes=100_000, format=2)),
    ("SelectMergeStacktraces", selecting(format=3)),
    ("SelectMergeStacktraces", selecting(start=NOON - DAY + 30_000, end=NOON + 60_000)),
    ("SelectMergeStacktraces", selecting(labelSelector=r'{pod="p\"\\\n1",service_name=~"s1.*"}')),
    ("SelectMergeStacktraces", selecting(traceIdSelector=[TRACE])),
    ("SelectMergeStacktraces", selecting(view={"invert": True, "hide": "pkg/a"})),
    ("SelectMergeStacktraces", selecting(view={"packageName": True})),
    ("SelectMergeStacktraces", selecting(view={"middleOut": "pkg/b.f", "ignore": "pkg/c"})),
    ("SelectMergeStacktraces", selecting(stackTraceSelector={"callSite": [{"name": "main"}]})),
    ("SelectMergeSpanProfile", selecting(spanSelector=[SPAN])),
    ("Diff", {"left": selecting(**BASELINE), "right": selecting()}),
    ("SelectMergeStacktraces", selecting(format=5, spanSelector=[SPAN])),
    ("Diff", {"left": selecting(**BASELINE, **AROUND_B), "right": selecting(**AROUND_B)}),
    ("SelectCallGraph", selecting(maxNodes=2)),
    ("SelectCallGraph", selecting(baseline=BASELINE, spanSelector=[SPAN])),
    ("SelectFunctions", selecting(limit=1)),
    ("SelectFunctions", selecting(groupBy=["service_name"], baseline=BASELINE)),
    ("SelectFunctionDetails", selecting(function="pkg/b.f", sandwich=True)),
    ("SelectMergeProfile", selecting()),
    ("SelectMergeProfile", selecting(maxNodes=5, traceIdSelector=[TRACE])),
    ("SelectMergeProfile", selecting(stackTraceSelector={"goPgo": {"keepLocations": 2}})),
    EXEMPLARS,
    ("SelectSeries", selecting(step=3600)),
    ("SelectSeries", selecting(step=60, groupBy=["service_name", "pod"])),
    ("SelectSeries", selecting(step=3600, function="pkg/a.f")),
    ("SelectSeries", selecting(step=3600, view={"invert": True}, stackTraceSelector=AT_B)),
    ("SelectHeatmap", selecting(step=3600, queryType=2)),
    ("Series", ALL_DAYS),
    ("Series", {"labelNames": ["pod"], **ALL_DAYS}),
    ("LabelNames", ALL_DAYS),
    ("LabelValues", {"name": "pod", **ALL_DAYS}),
    ("ProfileTypes", ALL_DAYS),
]
LOCAL_QUERIES = [("GetProfileStats", {})]


def ask(pod, method, request, tenant="shop", **headers):
    path, body = f"/querier.v1.QuerierService/{method}", json.dumps(request).encode()
    headers = {"Content-Type": "application/json", **headers}
    reply = pod.tenant(tenant).request("POST", path, body, headers=headers)
    if reply.status != 200:
        raise RpcError(reply)
    return reply.body


def assert_same_answers(single, queriers):
    series = json.loads(ask(single, *EXEMPLARS))["series"]
    ids = [e["profileId"] for s in series for p in s["points"] for e in p.get("exemplars", [])]
    assert ids
    shared = [*SHARED_QUERIES, ("SelectMergeStacktraces", selecting(profileIdSelector=ids))]
    for query in shared + LOCAL_QUERIES:
        expected = ask(single, *query)
        assert len(expected) > 30 and not is_empty_graph(json.loads(expected)), query
        for pod in queriers:
            before = pod.metric(SHARES, outcome="answered")
            assert ask(pod, *query) == expected, query
            assert (pod.metric(SHARES, outcome="answered") > before) == (query in shared), query
    for pod in queriers:
        both = (*SHARED_QUERIES[1], "cart|shop")
        assert ask(pod, *both) == ask(single, *both) != ask(single, *SHARED_QUERIES[1])
        assert json.loads(ask(pod, "SelectFunctions", selecting(limit=1)))["functions"] == [
            {"name": "spread", "self": "108000", "total": "108000", "divisor": 1}
        ]
        assert pod.metric(SHARES) == pod.metric(SHARES, outcome="answered"), pod.log


def test_every_querier_answers_as_a_single_process_does(serve, object_store):
    single = serve("--multi-tenant")
    cluster = Cluster(serve, object_store, "--multi-tenant", "--settle-time", "1s")
    queriers = cluster.queriers("--peer-timeout", "1m")
    writers = [cluster.pod("writer") for _ in range(2)]
    for turn in range(3):
        feed([single], turn)
        feed(writers, turn)
        if turn < 2:
            at_once(lambda writer: writer.restart(), writers)  # which seals its head
    feed(writers[::-1], 1)  # retries, of what is in blocks
    feed(writers[::-1], 2)  # and of what is in the other writer's head
    time.sleep(1)
    wait_for(lambda: queriers[0].metric("fornax_store_logs") == 2, "the heads to be known")
    assert_same_answers(single, queriers)

    for _ in range(2):
        cluster.pod("compactor", "--dead-log-age", "1s")
    wait_for(
        lambda: all(
            (pod.metric("fornax_store_blocks"), pod.metric("fornax_store_logs")) == (6, 0)
            for pod in queriers
        ),
        "one block for each tenant and day",
    )
    assert_same_answers(single, queriers)
    cluster.verify()


# Fan-out

QUERY = SHARED_QUERIES[1]


@pytest.fixture(scope="module")
def stored(module_serve, object_store):
    """A bucket that has only blocks, and the answer to QUERY."""
    cluster = Cluster(module_serve, object_store, "--multi-tenant")
    pod = cluster.pod("all")
    feed([pod], 0)
    answer = ask(pod, *QUERY)
    pod.stop()
    return cluster.bucket, answer


@pytest.fixture
def cluster(serve, object_store, stored):
    return Cluster(serve, object_store, "--multi-tenant", bucket=stored[0])


def outcomes(pod):
    return {o: pod.metric(SHARES, outcome=o) for o in ("answered", "failed", "stalled")}


def test_each_pod_keeps_its_share_in_its_cache(cluster, stored):
    pods = cluster.queriers("--peer-timeout", "1m", *SMALL_CACHE)
    for pod in pods:  # whoever takes a query needs every footer, also of blocks it has no share in
        ask(pod, "GetProfileStats", {})
    footers = [pod.metric(READ) for pod in pods]
    assert ask(pods[0], *QUERY) == stored[1]
    read = [pod.metric(READ) for pod in pods]
    assert all(now > before for now, before in zip(read, footers, strict=True))
    for pod in pods:
        assert ask(pod, *QUERY) == stored[1]
    assert [pod.metric(READ) for pod in pods] == read


def test_a_small_query_stays_local(cluster, stored):
    pods = cluster.queriers("--fanout-samples", 1_000_000, *SMALL_CACHE)
    read_ahead = [pod.metric(READ) for pod in pods]
    assert ask(pods[0], *QUERY) == stored[1]
    for query in SHARED_QUERIES:
        ask(pods[0], *query)
    read = [pod.metric(READ) for pod in pods]
    assert read[0] > read_ahead[0] and read[1:] == read_ahead[1:]
    assert not any(pod.metric(SHARES) for pod in pods)


def test_the_shares_of_a_dead_and_a_frozen_peer_are_done_again(cluster, stored):
    first, dead, asleep = cluster.queriers("--peer-timeout", "1s")
    assert ask(first, *QUERY) == stored[1]
    dead.kill()
    with frozen(asleep):
        assert ask(first, *QUERY) == stored[1]
        assert outcomes(first) == {"answered": 4, "failed": 1, "stalled": 1}
        assert ask(first, *QUERY) == stored[1]
        assert first.metric(SHARES) == 6  # they are left alone for a while


def test_the_share_of_a_peer_without_its_bucket_is_done_again(proxy, cluster, stored):
    pods = cluster.queriers(
        "--peer-timeout", "1m", "--s3-timeout", "500ms", *SMALL_CACHE, via={2: proxy}
    )
    proxy.cut_off()
    assert ask(pods[0], *QUERY) == stored[1]
    assert outcomes(pods[0]) == {"answered": 2, "failed": 1, "stalled": 0}


def test_a_slow_peer_is_waited_for_even_while_it_drains(proxy, cluster, stored):
    pods = cluster.queriers(
        "--peer-timeout", "1s", "--s3-timeout", "1m", *SMALL_CACHE, via={2: proxy}
    )
    with ThreadPoolExecutor() as pool:
        with Hold(proxy, "GET .*/blocks/") as hold:
            answer = pool.submit(ask, pods[0], *QUERY)
            hold.wait()
            time.sleep(1.5)
            stopped = pool.submit(pods[2].stop)
            time.sleep(1.5)
        assert answer.result() == stored[1]
        stopped.result()
    assert outcomes(pods[0]) == {"answered": 3, "failed": 0, "stalled": 0}


@pytest.mark.parametrize("ending", ["deadline", "hanging up"])
def test_a_peer_stops_when_the_query_does(proxy, cluster, stored, ending):
    first, _, peer = cluster.queriers(
        "--peer-timeout", "1m", "--s3-timeout", "1m", *SMALL_CACHE, via={2: proxy}
    )
    with Hold(proxy, "GET .*/blocks/", float("inf")) as hold:
        if ending == "deadline":
            with pytest.raises(RpcError, match="deadline_exceeded"):
                ask(first, *QUERY, **{"Connect-Timeout-Ms": "1500"})
        else:
            with contextlib.closing(http.client.HTTPConnection(first.http)) as connection:
                headers = {"Content-Type": "application/json", "X-Scope-OrgID": "shop"}
                path = f"/querier.v1.QuerierService/{QUERY[0]}"
                connection.request("POST", path, json.dumps(QUERY[1]), headers)
                hold.wait()
        wait_for(lambda: not first.metric("fornax_requests_running", kind="query"), "it to end")
        wait_for(
            lambda: not peer.metric("fornax_requests_running", kind="peer"),
            "the peer to stop",
            timeout=30,  # before its own timeouts would stop it
        )
        under_way = proxy.seen("/blocks/")
    assert first.metric(SHARES) == first.metric(SHARES, outcome="answered")

    assert ask(first, *QUERY) == stored[1]  # which shows that it had more to read
    assert {(e.line, e.range) for e in proxy.seen("/blocks/")} > {
        (e.line, e.range) for e in under_way
    }


@pytest.mark.parametrize(
    "field, message", [("slices", "the name of a slice is malformed"), ("spanIds", "cut off")]
)
def test_a_malformed_share_is_refused(cluster, field, message):
    text = base64.b64encode(b"abc").decode()
    request = {"labelSelector": "{}", field: [text] if field == "slices" else text}
    with pytest.raises(RpcError, match=f"invalid_argument: .*{message}"):
        cluster.pod("querier").tenant("shop").call(MERGE_SLICES, request)


# One fault at a time


def test_a_push_is_seen_within_a_second_though_its_writer_died(serve, object_store):
    cluster = Cluster(serve, object_store)
    queriers, survivor = cluster.queriers(), cluster.pod("writer")
    expected = {}
    for name in "first", "second":
        writer, profile = cluster.pod("writer"), build_pprof({name: 1}, time_ms=now_ms())
        assert all(pod.stacks() == expected for pod in queriers)
        writer.push(profile)
        writer.kill()
        expected[name] = 1
        time.sleep(1)
        assert at_once(lambda pod: pod.stacks(), queriers) == [expected] * 3
        survivor.push(profile)  # as a client would that missed the reply
    survivor.stop()
    time.sleep(1)
    assert all(pod.stacks() == expected for pod in queriers)


@pytest.mark.parametrize("pushing", [True, False])
def test_a_writer_wakes_after_its_log_was_sealed(proxy, serve, object_store, pushing):
    cluster = Cluster(serve, object_store)
    writer, querier = (
        cluster.pod("writer", "--s3-timeout", "1m", via=proxy),
        cluster.pod("querier"),
    )
    writer.push({"before": 1})
    [first_group] = cluster.keys("logs/")
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as asleep:
        with Hold(proxy, "PUT .*/logs/") as hold:
            if pushing:
                push = pool.submit(writer.push, {"during": 1})
                hold.wait()
            asleep.enter_context(frozen(writer))
            compactor = cluster.pod("compactor", "--dead-log-age", "1ms", "--grace-period", "1ms")
            wait_for(lambda: first_group not in cluster.keys("logs/"), "the log to be deleted")
            compactor.stop()
    if pushing:
        push.result()
    writer.push({"after": 1})
    time.sleep(1)
    expected = {"before": 1, "after": 1, **({"during": 1} if pushing else {})}
    assert querier.stacks() == expected
    writer.stop()
    assert cluster.pod("querier").stacks() == expected
    cluster.verify()


@pytest.mark.parametrize("step", ["GET .*/blocks/", "PUT .*/manifest"])
def test_a_compactor_wakes_after_its_inputs_were_replaced(proxy, serve, object_store, step):
    # A rival that runs long enough puts the sleeper's block in the trash.
    flags = "--settle-time", "1ms", "--grace-period", "500ms", "--trash-time", "1s"
    cluster = Cluster(serve, object_store, *flags)
    writer = cluster.pod("writer")

    def add_block(name):
        writer.push({name: 1}, time_ms=NOON)
        writer.restart()

    add_block("a")
    add_block("b")
    inputs = cluster.keys("blocks/")
    with contextlib.ExitStack() as asleep, Hold(proxy, step) as hold:
        sleeper = cluster.pod("compactor", "--s3-timeout", "1m", via=proxy)
        hold.wait()
        asleep.enter_context(frozen(sleeper))
        add_block("c")
        rival = cluster.pod("compactor")
        wait_for(lambda: not inputs & cluster.keys("blocks/"), "the inputs to be deleted")
        rival.stop()
    add_block("d")
    wait_for(lambda: len(cluster.keys("blocks/")) == 1, "one block, and nothing left over")
    assert cluster.pod("querier").stacks(**ALL_DAYS) == dict.fromkeys("abcd", 1)
    cluster.verify()


def test_sigterm_turns_a_pod_unready_then_drains_it(proxy, serve, object_store):
    cluster = Cluster(serve, object_store)
    writer = cluster.pod("writer", "--shutdown-delay", "2s", "--s3-timeout", "1m", via=proxy)
    host, port = writer.http.split(":")

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) != 0

    with ThreadPoolExecutor() as pool:
        with Hold(proxy, "PUT .*/logs/") as hold:
            push = pool.submit(writer.push, {"under way": 1})
            hold.wait()
            writer.process.send_signal(signal.SIGTERM)
            wait_for(lambda: writer.get("/ready").text == "shutting down\n", "it to turn unready")
            wait_for(refuses_connections, "it to close its port")
            assert not push.done()
        push.result()
    assert writer.process.wait(60) == 0
    querier = cluster.pod("querier")
    assert querier.stacks() == {"under way": 1}
    assert querier.metric("fornax_store_logs") == 0


# Faults under load


def start_again(pod):
    """As a node would: a pod exits if the store is too slow for its first requests."""
    for _ in range(5):
        try:
            return pod.start()
        except AssertionError as error:
            assert " timed out after" in str(error)
    return pod.start()


@pytest.mark.stores("seaweed", *OTHERS, outside=OTHERS)
def test_no_fault_loses_or_doubles_a_profile(proxy, serve, object_store):
    hurry = ["--head-age", "1s", "--dead-log-age", "1500ms", "--settle-time", "500ms"]
    hurry += ["--grace-period", "300ms", "--s3-timeout", "800ms", "--peer-timeout", "400ms"]
    cluster = Cluster(serve, object_store, *hurry)
    writers = [cluster.pod("writer", via=proxy) for _ in range(2)]
    queriers = cluster.queriers(via=dict.fromkeys(range(3), proxy))
    compactors = [cluster.pod("compactor", via=proxy) for _ in range(2)]
    chance = random.Random(1)
    with Load(writers, queriers) as load:
        for _ in range(int(os.environ.get("CLUSTER_ROUNDS", "1"))):
            for pods in writers, queriers, compactors:
                killed, asleep = chance.sample(pods, 2)
                load.wait_for_progress()
                with frozen(asleep):
                    time.sleep(1 + chance.random())
                    killed.kill()
                    wait_until_ready(start_again(killed))
                    time.sleep(1)
            for silently in False, True:
                load.wait_for_progress()
                proxy.cut_off(silently)
                wait_for(
                    lambda: all(p.get("/ready").status == 503 for p in queriers), "unreadiness"
                )
                proxy.restore()
                wait_until_ready(*writers, *queriers, *compactors)
        load.wait_for_progress()
    print(len(load.acknowledged), "pushes;", load.answers, "answers;", load.failures, "failures")
    assert load.failures and sum(pod.metric(SHARES, outcome="answered") for pod in queriers)

    def is_whole(pod):
        with load.may_fail(pod):
            assert pod.stacks() == dict.fromkeys(load.acknowledged, 1)
            return True

    time.sleep(1)
    wait_for(lambda: not queriers[0].metric("fornax_store_logs"), "every log to be sealed")
    merges = "fornax_store_compaction_duration_seconds_count"
    wait_for(lambda: any(pod.metric(merges) for pod in compactors), "blocks to be merged")
    wait_for(lambda: all(map(is_whole, queriers)), "every querier to answer")
    for pod in compactors:
        pod.stop()
    cluster.verify()


# As the Helm chart deploys it

PEER_TOKEN = "only-for-this-test"


def make_secrets(directory, server_name):
    token = run("token", "pods", "--scopes", "admin", "--secret-file", "-", stdin=PEER_TOKEN).stdout
    certificate, key = (
        path.read_text() for path in make_certificate(directory / "pods", f"DNS:{server_name}")
    )
    return {
        "auth": {"credentials": token, "peer-token": PEER_TOKEN},
        "tls": {"tls.crt": certificate, "tls.key": key, "ca.crt": certificate},
    }


@pytest.mark.stores("seaweed", only=True)
@pytest.mark.parametrize("secured", [False, True], ids=["default", "secured"])
def test_the_charts_pods_make_a_cluster(serve, seaweed, stored, tmp_path, secured):
    s3 = {"bucket": seaweed.new_bucket(), "endpoint": seaweed.env["AWS_ENDPOINT_URL"]}
    s3 |= {"accessKeyId": KEY_ID, "secretAccessKey": SECRET, "region": "us-east-1"}
    flags = {"multi-tenant": True, "fanout-samples": 1, "peer-timeout": "1m"}
    values = {"mode": "cluster", "s3": s3, "flags": flags}
    values |= {role: {"flags": {"shutdown-delay": "1ms"}} for role in ("writer", "querier")}
    values |= {part: {"existingSecret": part} for part in ("auth", "tls") if secured}
    release = Release(tmp_path, values, make_secrets(tmp_path, f"fornax-querier.{NAMESPACE}.svc"))
    trust = ssl.create_default_context(cafile=tmp_path / "pods/cert")
    trust.check_hostname = False
    hosts, addresses = tmp_path / "hosts", (f"127.0.0.{i}" for i in itertools.count(2))

    def publish(*listed):
        with hosts.open("a") as file:
            file.writelines(f"{at} fornax-peers.{NAMESPACE}.svc.cluster.local.\n" for at in listed)

    def start(role):
        workload = ("Deployment", f"fornax-{role}")
        pod = release.start(serve, workload, next(addresses), with_hosts(hosts))
        pod.tls = trust
        if secured:
            pod.headers = {"Authorization": f"Bearer {PEER_TOKEN}"}
        elif role != "writer":  # agents need no token
            assert pod.get("/metrics").status == 401
            pod.headers = release.client(pod, "grafana").headers
        wait_for(lambda: release.passes_probes(workload, pod), f"the {role}'s probes")
        return pod

    publish("127.0.0.2", "127.0.0.3")
    pods = [start(role) for role in ("querier", "querier", "writer", "compactor")]
    feed([pods[2]], 0)
    pods[2].stop()  # which seals its head, and only blocks are shared
    time.sleep(1)
    assert pods[0].metric("fornax_peers") == 2
    assert ask(pods[0], *QUERY) == stored[1]
    assert outcomes(pods[0]) == {"answered": 2, "failed": 0, "stalled": 0}

    pods.append(start("querier"))
    publish(pods[-1].grpc.split(":")[0])
    wait_for(lambda: pods[0].metric("fornax_peers") == 3, "the new querier to be found")
    assert ask(pods[0], *QUERY) == stored[1]
    assert outcomes(pods[0]) == {"answered": 5, "failed": 0, "stalled": 0}
