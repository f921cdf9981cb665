"""A real OpenTelemetry collector forwards to fornax: ./dev test --collector.

Each way of sending has an exporter and a tenant of its own, and all are used at once. Each profile
has a function of its own, so that one which is lost, or counted twice, shows by name.
"""

import contextlib
import itertools
import re
import select
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from cluster_support import Cluster, Hold, frozen, new_address
from collector_support import GATE, Collector, Relay, build_collector
from harness import CPU, ROOT, now_ms, wait_for
from otlp_writer import SPAN, Request, example, protobuf
from s3_support import Proxy
from test_otlp import SHOP, export
from transport import PUSH, Wire, post
from uploads import series, stored

pytestmark = [pytest.mark.collector, pytest.mark.outside]

MIB = 1 << 20
SERVICES = ["cart", "mail", "shop"]
ROADS = ["grpc-4040", "grpc-9095", "proto-4040", "json-4040"]
SOON = {"initial_interval": "50ms", "max_interval": "500ms", "max_elapsed_time": "0s"}
RECEIVED = "fornax_ingest_profiles_total"


@pytest.fixture(scope="module")
def program():
    return build_collector()


@pytest.fixture
def collect(program, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda exporters: stack.enter_context(Collector(program, tmp_path, exporters))


def tenant_of(exporter):
    return exporter.partition("/")[2]


def exporters_to(http, grpc, roads=ROADS, compressions=("none", "gzip", "zstd"), **settings):
    """A compression of "default" is not set."""
    exporters = {}
    for road, compression in itertools.product(roads, compressions):
        kind, port = road.split("-")[:2]
        address, tenant = {"4040": http, "9095": grpc}[port], f"{road}-{compression}"
        common = {"headers": {"X-Scope-OrgID": tenant}, **settings}
        if compression != "default":
            common["compression"] = compression
        if kind == "grpc":
            own = {"endpoint": address, "tls": {"insecure": True}}
            exporters[f"otlp_grpc/{tenant}"] = common | own
        else:
            own = {"endpoint": f"http://{address}", "encoding": kind}
            exporters[f"otlp_http/{tenant}"] = common | own
    return exporters


def at_fixed_ports(serve, *flags):
    return serve("--multi-tenant", "--http", new_address(), "--grpc", new_address(), *flags)


class Feed:
    """Sends the same to each exporter, and knows what fornax must then have."""

    def __init__(self, collector):
        self.collector = collector
        self.everyone = set(collector.inputs)
        self.expected = {service: Counter() for service in SERVICES}
        self.numbers = itertools.count(1)

    def send(self, padding=0):
        """`padding` is the length of a string that nothing refers to."""
        number, r = next(self.numbers), Request()
        for service in SERVICES:
            stack = f"main;{service};request{number}"
            samples = [r.sample(stack, {"thread.name": "worker"}, values=[number])]
            resource = {"service.name": service, "host.name": f"node{number % 3}"}
            r.add(samples, resource, scope={"tier": "web"}, time_ms=now_ms())
            self.expected[service][stack] += number * 1000
        r.index("string", "x" * padding)
        body = protobuf(r.message)
        for one in self.collector.inputs.values():
            export(one, body)

    def faults(self, server):
        """By how much each stack is off."""
        faults = {}
        for exporter, service in itertools.product(self.everyone, SERVICES):
            found = server.tenant(tenant_of(exporter)).stacks(f'{{service_name="{service}"}}')
            for stack in found.keys() | self.expected[service].keys():
                if off := found.get(stack, 0) - self.expected[service][stack]:
                    faults[exporter, stack] = off
        return faults

    def assert_exact(self, server):
        def has_ended():
            assert not self.collector.errors("error")
            return all(off > 0 for off in self.faults(server).values())

        wait_for(has_ended, "every profile", timeout=120)
        count = None
        while count != (count := server.metric(RECEIVED)):  # retries may still be on their way
            time.sleep(1)
        assert self.faults(server) == {}
        assert self.collector.errors("error") == self.collector.errors("warn") == []

    def retried(self, cause="", status=503):
        """The exporters that were told so, and tried again. Of JSON, they log only the status."""
        errors = self.collector.errors("info")
        code = f"Code {status}"
        return {name for name, error in errors if cause in error or error.endswith(code)}


def test_every_way_stores_what_a_direct_request_does(serve, collect):
    server = at_fixed_ports(serve)
    compressions = ["default", "none", "gzip", "zstd"]
    collector = collect(exporters_to(server.http, server.grpc, compressions=compressions))
    body, direct = protobuf(example(now_ms())), server.tenant("direct")
    export(direct, body)
    for exporter, one in collector.inputs.items():
        export(one, body)
        tenant = server.tenant(tenant_of(exporter))
        assert wait_for(lambda t=tenant: stored(t, "shop"), exporter) == SHOP
        assert stored(tenant, "cart") == {CPU: {"other": 4000}}
        assert series(tenant, "shop") == series(direct, "shop")
        assert tenant.stacks(spanSelector=[SPAN]) == {"main;work": 2000}
    assert collector.errors("info") == collector.errors("error") == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_profile_whose_reply_is_lost_counts_once(serve, collect, end):
    server = at_fixed_ports(serve)
    with (
        contextlib.closing(Relay(server.http)) as http,
        contextlib.closing(Relay(server.grpc)) as grpc,
    ):
        feed = Feed(collect(exporters_to(http.address, grpc.address, retry_on_failure=SOON)))
        feed.send()
        feed.assert_exact(server)
        http.is_mute = grpc.is_mute = True
        feed.send()
        wait_for(lambda: not feed.faults(server), "the profiles to be stored")
        getattr(server, end)()
        http.is_mute = grpc.is_mute = False
        server.start()
        again = len(feed.everyone) * len(SERVICES)
        wait_for(lambda: server.metric(RECEIVED) >= again, "every exporter to send it again")
        feed.assert_exact(server)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_restarts_under_load(serve, collect, end, batch):
    server = at_fixed_ports(serve, "--head-age", "1s")
    queue = {"batch": {"flush_timeout": "100ms", "min_size": 5, "max_size": 7}} if batch else {}
    feed = Feed(
        collect(exporters_to(server.http, server.grpc, retry_on_failure=SOON, sending_queue=queue))
    )
    is_over = threading.Event()

    def send():
        for _ in itertools.takewhile(lambda _: not is_over.is_set(), range(900)):
            feed.send()

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            for _ in range(8):
                wait_for(lambda: server.metric(RECEIVED) > 200 or sending.done(), "profiles")
                getattr(server, end)()
                server.start()
        finally:
            is_over.set()
        sending.result()
    feed.assert_exact(server)
    assert feed.retried()


def test_the_defaults_outlast_a_restart(serve, collect):
    server = at_fixed_ports(serve)
    feed = Feed(collect(exporters_to(server.http, server.grpc, compressions=["default"])))
    feed.send()
    server.stop()
    feed.send()
    wait_for(lambda: feed.retried() == feed.everyone, "each exporter to fail")
    feed.assert_exact(server.start())


def test_the_configuration_in_the_manual(serve, program, tmp_path):
    """More is sent while fornax is down than the queue holds, so the last senders have to wait."""
    server = serve("--http", new_address())
    section = (ROOT / "docs/clients.md").read_text().partition("## OpenTelemetry collector")[2]
    text = re.findall(r"```yaml\n(.*?)```", section, re.DOTALL)[0]
    (tmp_path / "manual.yaml").write_text(text)
    subprocess.run([program, "validate", GATE, "--config=manual.yaml"], cwd=tmp_path, check=True)
    exporters = yaml.safe_load(text.replace("fornax:4040", server.http))["exporters"]
    with Collector(program, tmp_path, exporters) as collector, ThreadPoolExecutor(1) as pool:
        feed = Feed(collector)
        server.kill()
        sending = pool.submit(lambda: [feed.send() for _ in range(1100)])
        wait_for(lambda: len(feed.expected["shop"]) > 1000, "a full queue")
        wait_for(feed.retried, "a failure")
        assert not sending.done()
        server.start()
        sending.result()
        feed.assert_exact(server)


@pytest.mark.cluster
def test_a_full_queue(serve, seaweed, collect):
    """No push can end while the bucket is held, and there are more than the 256 that run."""
    with Proxy(seaweed) as proxy:
        cluster = Cluster(serve, seaweed, "--multi-tenant")
        server = cluster.pod("all", "--max-queued", 1, "--s3-timeout", "5m", via=proxy)
        settings = {"retry_on_failure": SOON, "sending_queue": {"num_consumers": 40}}
        feed = Feed(collect(exporters_to(server.http, server.grpc, **settings)))
        with Hold(proxy, "PUT ", float("inf")):
            for _ in range(40):
                feed.send()
            wait_for(lambda: feed.retried("--max-queued") == feed.everyone, "each to be refused")
        feed.assert_exact(server)
        server.stop()


def test_a_tenant_over_its_rate(serve, collect, tmp_path):
    limits = tmp_path / "limits.yaml"
    limits.write_text("defaults: {ingest_rate: 100kB/s, ingest_burst: 50kB}")
    server = at_fixed_ports(serve, "--limits-file", limits)
    feed = Feed(collect(exporters_to(server.http, server.grpc, retry_on_failure=SOON)))
    with frozen(server):
        for _ in range(30):
            feed.send(padding=10_000)
    feed.assert_exact(server)
    assert feed.retried("ingest_rate", 429) == feed.everyone


def test_memory_that_is_full(serve, collect):
    server = at_fixed_ports(serve, "--memory-limit", "64MiB", "--read-timeout", "1h")
    feed = Feed(collect(exporters_to(server.http, server.grpc, retry_on_failure=SOON)))
    with contextlib.ExitStack() as stack:
        for number in range(200):  # uploads that never end, until one is refused
            size = MIB // 4
            headers = f"X-Scope-OrgID: hog{number}", f"Content-Length: {size}"
            wire = Wire(server.http, post(PUSH, *headers, body=b" " * (size - 1)))
            if select.select([stack.enter_context(wire).socket], [], [], 0.02)[0]:
                break
        for _ in range(5):
            feed.send(padding=MIB)
        wait_for(lambda: feed.retried("--memory-limit") == feed.everyone, "each to be refused")
    feed.assert_exact(server)


def test_a_burst_that_does_not_fit_in_memory(serve, collect):
    """Any one request fits, and those that come at once do not."""
    server = at_fixed_ports(serve, "--memory-limit", "64MiB")
    feed = Feed(collect(exporters_to(server.http, server.grpc, retry_on_failure=SOON)))
    with frozen(server):
        for _ in range(10):
            feed.send(padding=2 * MIB)
    feed.assert_exact(server)
    assert feed.retried("--memory-limit")


@pytest.mark.parametrize(("connections", "requests"), [(1, 40), (20, 2)])
def test_more_than_the_buffers_of_the_grpc_port_hold(serve, collect, connections, requests):
    server = at_fixed_ports(serve, "--max-request-size", "9MiB")
    settings = {"retry_on_failure": SOON, "sending_queue": {"num_consumers": 40}}
    roads = [f"grpc-9095-{number}" for number in range(connections)]
    feed = Feed(collect(exporters_to(server.http, server.grpc, roads, ["none"], **settings)))
    with frozen(server):
        for _ in range(requests):
            feed.send(padding=8 * MIB)
    feed.assert_exact(server)
    assert feed.retried("arriving on the gRPC port")


def test_another_compression_is_refused_by_name(serve, collect):
    server = at_fixed_ports(serve)
    feed = Feed(collect(exporters_to(server.http, server.grpc, compressions=["snappy"])))
    feed.send()
    wait_for(lambda: len(feed.collector.errors("error")) == len(ROADS), "the refusals")
    for exporter, error in feed.collector.errors("error"):
        assert ("Code 415" if "json" in exporter else "gzip and zstd are supported") in error


def test_a_rejected_profile_is_logged_and_the_others_are_stored(serve, collect):
    server = at_fixed_ports(serve)
    collector = collect(exporters_to(server.http, server.grpc, compressions=["default"]))
    r = Request()
    r.add([r.sample("new", values=[1])], {"service.name": "shop"}, time_ms=now_ms())
    r.add([r.sample("old", values=[1])], {"service.name": "cart"}, time_ms=10**12)
    for one in collector.inputs.values():
        export(one, protobuf(r.message))
    wait_for(lambda: len(collector.errors("warn")) == len(ROADS), "the warnings")
    for exporter, message in collector.errors("warn"):
        assert "--retention" in message
        assert server.tenant(tenant_of(exporter)).stacks() == {"new": 1000}
