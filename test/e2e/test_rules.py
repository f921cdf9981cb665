"""The metrics of recording rules: their values, their labels, and their way to the receiver.

Most tests keep the minute of 60 s, and make their rules seem to be from the past.
"""

import base64
import json
import math
import random
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cluster_support import Cluster
from fleet_support import HEAP, NOON, Pod, push_pods
from harness import CPU, ROOT, Sample, build_pprof, now_ms, wait_for
from harness.wire import field, message
from native_support import Map, build_id, code_segment, native_pprof, tool
from places import failure
from rules_support import (
    MINUTE,
    SERVICE,
    STALE,
    Prometheus,
    Receiver,
    accept,
    backdated,
    rule,
    upsert,
)
from s3_support import Proxy, error
from store_support import flip_a_bit, objects
from test_inferred import profile as cut_go_profile
from transport import make_certificate

MANUAL = (ROOT / "docs/metrics.md").read_text()
TICK = 100
BRISK = [f"--rule-interval={TICK}ms", "--rule-delay=0s"]


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


class Past:
    """A server without a receiver, until `evaluate`. Minute 1 is the first of its rules."""

    def __init__(self, serve, *flags, minutes=20):
        self.server = serve(*flags)
        self.start = (now_ms() // MINUTE - minutes) * MINUTE

    def end_of(self, minute):
        return self.start + minute * MINUTE

    def push(self, minute, stacks, service="app", **labels):
        self.server.push(stacks, service, labels, time_ms=self.end_of(minute) - 1000)

    def evaluate(self, url, *flags, versions=None):
        self.server.stop()
        for path in self.server.data.glob("tenants/*/rules"):
            path.write_bytes(backdated(path.read_bytes(), *(versions or [self.start])))
        self.server.args += ["--remote-write-url", url, "--rule-delay=0s", *map(str, flags)]
        return self.server.start()

    def series(self, selector="{}", type=CPU, minutes=10, **more):
        """What SelectSeries gives, by the values of the labels and the time."""
        grid = {"start": self.end_of(1), "end": self.end_of(minutes), "step": 60}
        return {
            (tuple(label["value"] for label in one.get("labels", [])), int(point["timestamp"])): (
                point.get("value", 0)
            )
            for one in self.server.select("SelectSeries", selector, type, **grid, **more)["series"]
            for point in one["points"]
        }


@pytest.fixture
def past(serve):
    return Past(serve)


def received(receiver, name, *labels):
    return {
        (tuple(s.labels[label] for label in labels if label in s.labels), s.time): s.value
        for s in receiver.samples(name)
        if s.value != STALE
    }


def push_in_a_new_tick(client, value):
    """Its minute stays open until it has come, as no later one has data. Gives that one's end."""
    end = (now_ms() // TICK + 2) * TICK
    client.push({"main": value}, time_ms=end)
    wait_for(lambda: now_ms() > end, "the next tick")
    return end


def wait_for_metric(server, name, **labels):
    return wait_for(lambda: server.metric(name, **labels), name)


def test_the_manuals_rule_feeds_its_alert_in_prometheus(serve, tmp_path):
    request = json.loads(re.search(r"-d '(\{.*?\})'", MANUAL, re.DOTALL)[1])
    alerts = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
    past = Past(serve, minutes=9)
    upsert(past.server, request)
    for second in range(5, 6 * 60, 15):
        for pod, signing in (("calm", 2 * 10**9), ("busy", 9 * 10**9)):
            stacks = {"main;main.sign;hash;main.sign": signing + second, "main;idle": 10**9}
            past.server.push(stacks, "shop", {"pod": pod}, time_ms=past.start + second * 1000)
    with Prometheus(tmp_path, alerts) as prometheus:
        server = past.evaluate(prometheus.write_url)
        wait_for(lambda: server.metric("fornax_rules_sent_total") == 7, "six minutes and a mark")
        sums = prometheus.by("pod", f"sum_over_time({request['metricName']}[1h])")
        for pod in ("calm", "busy"):
            table = server.select("SelectFunctions", f'{{pod="{pod}"}}')["functions"]
            assert [sums[pod]] == [int(row["total"]) for row in table if row["name"] == "main.sign"]
        firing = wait_for(lambda: prometheus.by("pod", 'ALERTS{alertstate="firing"}'), "the alert")
        assert firing == {"busy": 1}
        assert prometheus.by("pod", request["metricName"], past.end_of(6)).keys() == sums.keys()
        assert prometheus.by("pod", request["metricName"], past.end_of(7)) == {}


def test_values_are_those_of_the_series(past, receiver):
    rng = random.Random(5)
    names = [f"f{i}" for i in range(5)]
    edges = [past.end_of(3) + offset for offset in (0, 1)]
    for time in [*edges, *(past.start + rng.randrange(1, 10 * MINUTE) for _ in range(60))]:
        samples = [
            Sample(rng.choices(names, k=rng.randint(1, 4)), rng.randint(1, 10**6), labels)
            for labels in rng.choices([{}, {"route": "a"}, {"route": "b"}], k=rng.randint(0, 4))
        ]
        pod = {"pod": rng.choice("xyz")}
        past.server.push(build_pprof(samples, time_ms=time), rng.choice(["app", "other"]), pod)
    past.push(2, {"f0": 10**9}, __sampled__="true")
    past.push(11, {"f0": 1}, pod="x")
    selectors = ["{}", '{service_name="app"}', '{service_name="app",route="a"}', '{pod=~"x|y"}']
    cases = {
        "r" * number: (rng.choice(selectors), rng.choice(["", *names]), rng.sample(groups, k))
        for number, k in enumerate([0, 1, 2, 3] * 6, 1)
        for groups in [["pod", "route", "service_name"]]
    }
    for name, (selector, function, groups) in cases.items():
        upsert(past.server, rule(name, selector, function=function, groupBy=groups))
    server = past.evaluate(receiver.url)
    lag = "fornax_rules_lag_seconds{"
    wait_for(lambda: f'{lag}tenant="anonymous"}} 0\n' in server.get("/metrics").text, "all rules")
    for name, (selector, function, groups) in cases.items():
        there = past.series(selector, minutes=12, groupBy=groups)
        values = past.series(selector, minutes=12, groupBy=groups, function=function)
        got = received(receiver, name, *groups)
        assert {key: value for key, value in got.items() if value} == {
            key: value for key, value in values.items() if value
        }
        assert {key for key in there if there[key]} <= got.keys() <= there.keys()
    assert sum(value == 0 for name in cases for value in receiver.values(name)) > 20


def test_rules_share_one_scan_of_the_samples(past, receiver):
    stacks = {f"main;f{i}": i + 1 for i in range(100)}
    past.push(1, stacks)
    for i in range(20):
        upsert(past.server, rule("r" * (i + 1), '{service_name="app"}', function=f"f{i}"))
    server = past.evaluate(receiver.url)
    receiver.wait_for_end("r" * 20, past.end_of(1))
    assert [receiver.values("r" * (i + 1)) for i in range(20)] == [[i + 1] for i in range(20)]
    assert server.metric("fornax_query_entries_total") == len(stacks)


def native_program(folder):
    """A program, and the place of its `main`."""
    (folder / "native.c").write_text("int main(void) { return 0; }")
    program = folder / "symbols/native"
    program.parent.mkdir()
    tool("gcc", "-no-pie", folder / "native.c", "-o", program)
    address = int(re.search(r"(\w+) T main\n", tool("nm", program))[1], 16)
    code = code_segment(program)
    within = Map(code.address, code.address + code.size, code.offset, "native", build_id(program))
    return program, (within, address)


@pytest.mark.parametrize(("exists", "value"), [(True, 7), (False, 0)])
def test_a_function_waits_for_symbols_on_their_way(serve, receiver, tmp_path, exists, value):
    program, main = native_program(tmp_path)
    released = threading.Event()

    class SlowDebuginfod(BaseHTTPRequestHandler):
        def do_GET(self):
            released.wait(60)
            body = program.read_bytes() if exists else b""
            self.send_response(200 if exists else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowDebuginfod) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        symbols = [f"--debuginfod-url=http://127.0.0.1:{http.server_port}", "--symbols-wait=10ms"]
        server = serve("--remote-write-url", receiver.url, *BRISK, *symbols)
        upsert(server, rule("main", function="main"))
        upsert(server, rule("all"))
        end = (now_ms() // TICK + 2) * TICK
        server.push(native_pprof([([main], 7)], end))
        try:
            receiver.wait_for_end("all", end)
            wait_for(lambda: receiver.values("main") or "still being" in server.log, "a first try")
            assert receiver.values("main") == []
        finally:
            released.set()
        receiver.wait_for_end("main", end)
        assert receiver.values("main") == [value]
        http.shutdown()


def test_a_function_has_inlined_and_native_frames_but_no_inferred(serve, receiver, tmp_path):
    program, main = native_program(tmp_path)
    past = Past(serve, "--symbols", program.parent)
    time = past.end_of(1)
    past.server.push(native_pprof([([main], 7)], time), "native")
    past.server.push(cut_go_profile(time), "go")
    parts = [field(number, message(1, 2)) for number in (1, 11)]
    parts += [field(2, message(1, 5)), field(9, time * 10**6)]
    parts += [field(4, message(1, 0, 0, message(1)) + field(4, message(2)))]
    parts += [field(5, message(1, 3)), field(5, message(2, 4))]
    parts += [field(6, text) for text in ("", "cpu", "nanoseconds", "inner", "outer")]
    past.server.push(b"".join(parts), "inlined")
    expected = {"main": 7, "main.healthCheck": 10, "inner": 5, "outer": 5, "absent": 0}
    for function in expected:
        upsert(past.server, rule(function.replace(".", ""), function=function))
    past.evaluate(receiver.url)
    receiver.wait_for_end("absent", time)
    for function, value in expected.items():
        assert receiver.values(function.replace(".", "")) == [value]


def test_a_level_is_sent_as_a_level(past, receiver):
    start = past.start - NOON + 1000
    holds = {"main;cache": 60, "main;queue": 40}
    pods = [
        Pod("a", holds, start, start + 6 * MINUTE),
        Pod("b", {"main;queue": 100}, start, start + 6 * MINUTE, interval=MINUTE),
    ]
    push_pods(past.server, pods)
    upsert(past.server, rule("heap", type=HEAP))
    upsert(past.server, rule("cache", type=HEAP, function="cache", groupBy=["pod"]))
    past.evaluate(receiver.url)
    wait_for(lambda: len(receiver.values("cache")) == 12, "six minutes of both pods")
    assert receiver.values("heap") == [200] * 6
    assert received(receiver, "heap") == past.series(type=HEAP)
    assert receiver.values("cache", pod="a") == [60] * 6
    assert receiver.values("cache", pod="b") == [0] * 6


def test_a_level_lasts_through_minutes_without_a_snapshot(past, receiver):
    def pod(name, first, last):
        start, end = (past.end_of(minute) - NOON for minute in (first, last))
        return Pod(name, {"main": 100}, start, end + 1, interval=3 * MINUTE)

    push_pods(past.server, [pod("a", 1, 7), pod("b", 13, 16)])
    upsert(past.server, rule("heap", type=HEAP, groupBy=["pod"]))
    past.evaluate(receiver.url)
    wait_for(lambda: len(receiver.values("heap", pod="b")) == 2, "the second pod")
    values = [(past.end_of(minute), 100) for minute in (1, 4, 7)]
    assert receiver.points("heap", pod="a") == [*values, (past.end_of(13) - 1, STALE)]


def test_labels(past, receiver):
    own = {"k8s.pod.name": "a-1", "zone": "eu", "profiles_tenant": "x", "2nd": "ü"}
    past.push(1, {"main": 1}, **own)
    given = {"team": "t", "zone": "us", "__name__": "x", "profiles_rule_id": "x", "empty": ""}
    external = [{"name": name, "value": value} for name, value in given.items()]
    groups = [*own, "zone", "absent", "__name__"]
    upsert(past.server, rule("a", groupBy=groups, externalLabels=external))
    past.evaluate(receiver.url)
    receiver.wait_for_end("a", past.end_of(1))
    assert receiver.samples("a")[0].labels == {
        "__name__": "profiles_recorded_a",
        "profiles_rule_id": "a",
        "pyroscope_instance": "fornax",
        "k8s_pod_name": "a-1",
        "zone": "eu",
        "team": "t",
        "key_2nd": "ü",
        "exported_profiles_tenant": "x",
        "exported___name__": "process_cpu",
    }
    headers = receiver.taken[0].headers
    assert headers["X-Scope-OrgID"] == "anonymous" and "Authorization" not in headers
    assert headers["X-Prometheus-Remote-Write-Version"] == "0.1.0"
    assert headers["Content-Encoding"] == "snappy"


def test_a_version_applies_from_its_first_whole_minute(past, receiver):
    for minute in range(1, 7):
        past.push(minute, {"main;old": minute, "main;new": 10 * minute}, pod="a")
    upsert(past.server, rule("a", function="old"))
    for generation in (1, 2):
        upsert(past.server, rule("a", function="new", groupBy=["pod"], generation=generation))
    past.evaluate(receiver.url, versions=[past.start + 1, past.end_of(3) + 1])
    receiver.wait_for_end("a", past.end_of(6))
    assert [(s.labels.get("pod"), s.time, s.value) for s in receiver.samples("a")] == [
        *((None, past.end_of(minute), minute) for minute in (2, 3, 4)),
        (None, past.end_of(5) - 1, STALE),
        *(("a", past.end_of(minute), 10 * minute) for minute in (5, 6)),
        ("a", past.end_of(7) - 1, STALE),
    ]


def test_a_minute_waits_for_the_delay(serve, receiver):
    server = serve("--remote-write-url", receiver.url, *BRISK, "--rule-delay=700ms")
    arrivals = []
    receiver.answer = lambda write: arrivals.append(now_ms()) or accept(write)
    server.push({"main": 1000}, time_ms=now_ms() - 1)
    upsert(server, rule("a"))
    end = push_in_a_new_tick(server, 5)
    receiver.wait_for_end("a", end)
    assert receiver.points("a") == [(end, 5), (end + TICK - 1, STALE)]
    assert arrivals[0] >= end + 700


def test_a_silent_time_stays_open_and_a_late_profile_is_counted(serve, receiver):
    server = serve("--remote-write-url", receiver.url, *BRISK)
    upsert(server, rule("a"))
    first = push_in_a_new_tick(server, 1)
    receiver.wait_for_end("a", first)
    wait_for(lambda: now_ms() > first + 5 * TICK, "some silent minutes")
    server.push({"main": 2}, time_ms=first + TICK)
    receiver.wait_for_end("a", first + TICK)
    late = "fornax_rules_late_profiles_total"
    assert server.metric(late) == 0
    server.push({"main": 4}, time_ms=first - 1)
    assert wait_for_metric(server, late) == 1
    last = push_in_a_new_tick(server, 8)
    receiver.wait_for_end("a", last)
    assert receiver.points("a") == [
        point
        for time, value in ((first, 1), (first + TICK, 2), (last, 8))
        for point in ((time, value), (time + TICK - 1, STALE))
    ]
    assert server.metric(late) == 1 and "came after --rule-delay" in server.log


def test_after_a_silence_the_first_agent_does_not_shut_out_the_others(serve, receiver):
    server = serve("--remote-write-url", receiver.url, *BRISK, "--rule-delay=1s")
    upsert(server, rule("a"))
    first = push_in_a_new_tick(server, 1)
    receiver.wait_for_end("a", first)
    wait_for(lambda: now_ms() > first + 1000 + 3 * TICK, "some silent minutes")
    server.push({"main": 2}, labels={"pod": "quick"}, time_ms=first + TICK)
    wait_for(
        lambda: server.metric("fornax_rules_lag_seconds") > 0.2 or receiver.values("a")[1:],
        "the rule to see it",
    )
    server.push({"main": 4}, labels={"pod": "slow"}, time_ms=first + TICK)
    receiver.wait_for_end("a", first + TICK)
    assert receiver.values("a") == [1, 6]


def test_after_a_restart_agents_have_time_to_send_what_they_hold(serve, receiver):
    past = Past(serve)
    upsert(past.server, rule("a"))
    past.push(2, {"main": 1})
    before = now_ms()
    arrivals = []
    receiver.answer = lambda write: arrivals.append(now_ms()) or accept(write)
    past.evaluate(receiver.url, "--rule-delay=800ms")
    receiver.wait_for_end("a", past.end_of(2))
    assert arrivals[0] >= before + 800


def test_a_kill_between_sending_and_recording_doubles_nothing(past, receiver, tmp_path):
    for minute in range(1, 7):
        past.push(minute, {"main": 10**minute})
    upsert(past.server, rule("a"))
    is_stored, is_killed = threading.Event(), threading.Event()
    with Prometheus(tmp_path) as prometheus:

        def lose_the_third_answer(write):
            answer = prometheus.relay(write)
            if len(receiver.asked) == 3:
                is_stored.set()
                is_killed.wait(60)
            return answer

        receiver.answer = lose_the_third_answer
        server = past.evaluate(receiver.url)
        assert is_stored.wait(60)
        server.kill()
        is_killed.set()
        server.start()
        receiver.wait_for_end("a", past.end_of(6))
        assert prometheus.by("", "sum_over_time(profiles_recorded_a[1h])") == {"": 1111110}
        assert server.metric("fornax_rules_sent_total", outcome="repeat") == 2
        assert "another sender" in server.log and "out of order sample" in server.log
        assert server.metric("fornax_rules_dropped_total") == 0
        wait_for(lambda: server.metric("fornax_rules_sent_total") == 7, "the last answer")

        asked = len(receiver.asked)
        server.restart()
        lag = 'fornax_rules_lag_seconds{tenant="anonymous"} 0\n'
        wait_for(lambda: lag in server.get("/metrics").text, "a turn")
        assert len(receiver.asked) == asked


@pytest.mark.parametrize("window, words", [("0s", "out of bounds"), ("10m", "too old sample")])
def test_one_prometheus_keeps_tenants_apart_and_old_samples_stop_nothing(
    serve, tmp_path, window, words
):
    past = Past(serve, "--multi-tenant", minutes=90)
    forged = [{"name": "profiles_tenant", "value": "one"}]
    for tenant, value in (("one", 1), ("two", 100)):
        client = past.server.tenant(tenant)
        upsert(client, rule("a", groupBy=["profiles_tenant"], externalLabels=forged))
        for minute in (2, 80, 81):
            labels = {"profiles_tenant": "one"}
            client.push({"main": value}, labels=labels, time_ms=past.end_of(minute))
    alerts = "groups: [{name: a, rules: [{record: now, expr: vector(1)}]}]"
    with Prometheus(tmp_path, alerts, out_of_order=window) as prometheus:
        wait_for(lambda: prometheus.by("", "now"), "a sample of its own")
        server = past.evaluate(prometheus.write_url, "--rule-catch-up=2h")
        wait_for(lambda: server.metric("fornax_rules_sent_total") == 6, "the recent minutes")
        sums = prometheus.by("profiles_tenant", "sum_over_time(profiles_recorded_a[2h])")
    assert sums == {"one": 2, "two": 200}
    assert server.metric("fornax_rules_dropped_total", tenant="two", reason="refused") == 1
    assert words in server.log


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_receiver_that_fails_is_caught_up_with_in_order(serve, receiver, status):
    receiver.answer = lambda _: (status, "not now")
    server = serve("--remote-write-url", receiver.url, *BRISK)
    upsert(server, rule("a"))
    ends = [push_in_a_new_tick(server, value) for value in (1, 2, 3)]
    wait_for_metric(server, "fornax_rules_lag_seconds")
    wait_for_metric(server, "fornax_rules_failures_total", stage="send")
    receiver.answer = accept
    receiver.wait_for_end("a", ends[-1])
    assert received(receiver, "a") == {((), end): i + 1 for i, end in enumerate(ends)}
    times = [time for time, _ in receiver.points("a")]
    assert times == sorted(set(times))
    assert server.metric("fornax_rules_dropped_total") == 0


def test_catching_up_has_a_bound(serve, receiver):
    receiver.answer = lambda _: (503, "")
    server = serve("--remote-write-url", receiver.url, *BRISK, "--rule-catch-up=1s")
    upsert(server, rule("a"))
    end = push_in_a_new_tick(server, 1)
    wait_for(lambda: now_ms() > end + 1000 + TICK, "the bound to pass")
    wait_for_metric(server, "fornax_rules_dropped_total", reason="too_old")
    receiver.answer = accept
    wait_for(lambda: push_in_a_new_tick(server, 2) and receiver.values("a"), "a new minute")
    assert set(receiver.values("a")) == {2}


def test_a_rule_that_fails_holds_up_no_other(past, receiver):
    for pod in "abc":
        past.push(1, {"main": 1}, pod=pod)
        past.push(1, {"main": 2**62}, "huge", pod=pod)
    for service in ("app", "huge"):
        past.push(2, {"main": 5}, service, pod="a")
    upsert(past.server, rule("overflows"))
    upsert(past.server, rule("wide", '{service_name="app"}', groupBy=["pod"]))
    upsert(past.server, rule("refused", '{service_name="app"}'))
    upsert(past.server, rule("fine", '{service_name=~"app"}'))
    receiver.answer = lambda w: (400, "label too long") if w.rule == "refused" else accept(w)
    server = past.evaluate(receiver.url, "--max-rule-series=2")
    for name, values in {"fine": [3, 5], "wide": [5], "overflows": [10]}.items():
        receiver.wait_for_end(name, past.end_of(2))
        assert receiver.values(name) == values
    dropped = {"series": 1, "unreadable": 1, "refused": 2, "too_old": 0}
    wait_for(lambda: server.metric("fornax_rules_dropped_total") == 4, "every drop")
    assert {
        key: server.metric("fornax_rules_dropped_total", reason=key) for key in dropped
    } == dropped
    assert "--max-rule-series" in server.log and "label too long" in server.log


def test_a_request_has_a_largest_size(past, receiver):
    samples = [Sample(["main"], 1, {"route": str(i)}) for i in range(2200)]
    past.server.push(build_pprof(samples, time_ms=past.end_of(1)))
    past.push(3, {"main": 5})
    long = [{"name": "long", "value": "x" * 16_000}]
    upsert(past.server, rule("a", groupBy=["route"], externalLabels=long))
    server = past.evaluate(receiver.url)
    assert wait_for(lambda: receiver.asked, "a request")[0].samples[0].time == past.end_of(3)
    assert server.metric("fornax_rules_dropped_total", reason="series") == 1
    assert "32 MiB" in server.log


def test_a_damaged_block_costs_only_its_minutes(past, receiver):
    upsert(past.server, rule("a", function="main"))
    past.push(2, {f"main;f{i}": i for i in range(2000)})
    past.server.stop()
    (block,) = objects(past.server.data, "blocks")
    flip_a_bit(block, block.stat().st_size // 2)
    past.server.start()
    past.push(4, {"main": 4})
    server = past.evaluate(receiver.url)
    receiver.wait_for_end("a", past.end_of(4))
    assert receiver.values("a") == [4]
    assert server.metric("fornax_rules_dropped_total", reason="unreadable") >= 1


def test_neither_a_stuck_tenant_nor_a_stuck_rule_holds_up_others(serve, receiver):
    server = serve("--multi-tenant", "--remote-write-url", receiver.url, *BRISK)
    is_over = threading.Event()

    def answer(write):
        if write.headers["X-Scope-OrgID"] == "stuck":
            is_over.wait(60)
        return (500, "") if write.rule == "bad" else accept(write)

    receiver.answer = answer
    for tenant in ("stuck", "free"):
        for name in ("bad", "good"):
            upsert(server.tenant(tenant), rule(name))
        end = push_in_a_new_tick(server.tenant(tenant), 3)
    receiver.wait_for_end("good", end, profiles_tenant="free")
    assert wait_for_metric(server, "fornax_rules_lag_seconds", tenant="stuck")
    server.stop()
    is_over.set()


def test_a_deleted_rule_stops(serve, receiver):
    server = serve("--remote-write-url", receiver.url, *BRISK)
    for name in ("gone", "kept"):
        upsert(server, rule(name))
    receiver.wait_for_end("gone", push_in_a_new_tick(server, 1))
    server.call(SERVICE + "DeleteRecordingRule", {"id": "gone"})
    receiver.wait_for_end("kept", push_in_a_new_tick(server, 2))
    assert (receiver.values("gone"), receiver.values("kept")) == ([1], [1, 2])


def test_a_token_from_a_file_over_tls(serve, tmp_path):
    certificate, key = make_certificate(tmp_path / "tls")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    token = tmp_path / "token"
    token.write_text("hunter1\n")
    with Receiver(tls) as receiver:
        flags = ["--remote-write-url", receiver.url, "--remote-write-token-file", token, *BRISK]
        wary = serve(*flags)
        upsert(wary, rule("a"))
        push_in_a_new_tick(wary, 1)
        wait_for(lambda: "certificate" in wary.log, "a failure")
        wary.stop()
        assert not receiver.asked

        def answer(write):
            shown = write.headers["Authorization"]
            return accept(write) if shown == "Bearer hunter2" else (401, f"no tenant has {shown}")

        receiver.answer = answer
        server = serve(*flags, "--remote-write-ca", certificate, "--remote-write-tenant=prod")
        upsert(server, rule("a"))
        end = push_in_a_new_tick(server, 1)
        wait_for(lambda: "401" in server.log, "a refusal")
        (tmp_path / "new").write_bytes("\ufeffhunter2\r\n".encode())
        (tmp_path / "new").replace(token)
        receiver.wait_for_end("a", end)
    assert receiver.taken[0].headers["X-Scope-OrgID"] == "prod"
    assert "hunter" not in server.log + wary.log


@pytest.mark.parametrize("in_url", [False, True])
def test_basic_credentials_reach_no_log(past, receiver, in_url):
    basic = base64.b64encode(b"me:hunter2").decode()
    echoes = [basic, "hunter2", "key=hunter3", "/write/hunter4"]
    for minute in range(1, len(echoes) + 1):
        past.push(minute, {"main": 1})
    upsert(past.server, rule("a"))
    receiver.answer = lambda _: (400, f"bad sample for {echoes.pop() if echoes else ''}")
    url = receiver.url + "/hunter4?key=hunter3"
    if in_url:
        url = url.replace("//", "//me:hunter2@")
    else:
        past.server.env["FORNAX_REMOTE_WRITE_PASSWORD"] = "hunter2"
    server = past.evaluate(url, *([] if in_url else ["--remote-write-username=me"]))
    wait_for(lambda: server.log.count("status 400") == 4, "the refusals")
    assert receiver.asked[0].headers["Authorization"] == f"Basic {basic}"
    assert receiver.asked[0].path == "/write/hunter4?key=hunter3"
    assert "hunter" not in server.log and basic not in server.log


def test_one_querier_evaluates_and_another_takes_over(serve, seaweed, receiver):
    flags = ["--remote-write-url", receiver.url, "--rule-interval=500ms", "--rule-delay=0s"]
    cluster = Cluster(serve, seaweed, *flags)
    writer = cluster.pod("writer")
    queriers = [cluster.pod("querier") for _ in range(3)]
    upsert(queriers[1], rule("a"))
    expected = {}

    def holders():
        return [pod for pod in queriers if pod.metric("fornax_rules_evaluating")]

    def push_and_find_holder():
        end = (now_ms() // 500 + 2) * 500
        expected[(), end] = len(expected) + 1
        writer.push({"main": len(expected)}, time_ms=end)
        receiver.wait_for_end("a", end)
        (holder,) = wait_for(holders, "a holder")
        queriers.remove(holder)
        return holder

    push_and_find_holder().stop()
    holder = push_and_find_holder()
    assert receiver.values("a") == [1, 2]
    holder.kill()
    push_and_find_holder()
    assert received(receiver, "a") == expected
    assert writer.metric("fornax_rules_sent_total") == 0


def test_a_querier_that_may_not_write_says_so(serve, seaweed, receiver):
    cluster = Cluster(serve, seaweed)
    cluster.pod("writer").stop()
    with Proxy(seaweed) as proxy:
        proxy.inject("^PUT ", error(403, "AccessDenied"), math.inf)
        querier = cluster.pod("querier", "--remote-write-url", receiver.url, via=proxy)
        refusal = failure(lambda: upsert(querier, rule("a")))
        assert "cannot store the rules" in refusal.message and "AccessDenied" in refusal.message
        wait_for_metric(querier, "fornax_rules_failures_total", stage="bucket")
        assert "tenants/" in querier.log and "AccessDenied" in querier.log
        querier.stop()
