"""Cumulative profiles that are pushed, and URLs as operands."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SAMPLE, RpcError, folded_stacks, free_port, now_ms, push_series, run
from scrape_support import (
    ALLOCATED,
    BLOCKED,
    CONTENDED,
    GOROUTINES,
    IN_USE,
    Answer,
    Process,
    Target,
    contention,
    heap,
    of_process,
    total,
)
from uploads import form, ingest

ALLOCATIONS = ["--type", "alloc_space", "--to", "folded"]


class Service:
    """One of its own on the shared server."""

    def __init__(self, server, name, directory):
        self.server, self.name, self.directory = server, name, directory

    def total(self, profile_type=ALLOCATED):
        return total(self.server, profile_type, f'{{service_name="{self.name}"}}')

    def push(self, body, labels=None, name="memory"):
        self.server.push(body, self.name, labels, name=name)

    def ingest(self, body, **more):
        ingest(self.server, body, self.name, **more)

    def command(self, bodies, *flags):
        paths = [self.directory / f"{i}.pb.gz" for i in range(len(bodies))]
        for path, body in zip(paths, bodies, strict=True):
            path.write_bytes(body)
        run("push", *paths, "--service", self.name, "--url", self.server.url, *flags)

    def send(self, way, bodies):
        if way == "command":
            return self.command(bodies)
        for body in bodies:
            if way == "push":
                self.push(body)
            else:
                self.ingest(body, format=way, retime=str(way == "auto").lower())


@pytest.fixture
def service(shared, request, tmp_path):
    return Service(shared, "".join(filter(str.isalnum, request.node.name)), tmp_path)


def dumps(*sizes, **more):
    start = now_ms() - 60_000
    return [heap({"main;a": size}, time_ms=start + i, **more) for i, size in enumerate(sizes)]


@pytest.mark.parametrize("way", ["push", "pprof", "auto", "command"])
@pytest.mark.parametrize(
    ("sizes", "order", "expected"),
    [
        ([99, 198, 297, 396, 495], range(5), 495),
        ([495], [0] * 5, 495),
        ([100, 200, 300], [1, 2, 0], 300),
        ([100, 200, 50, 250], range(4), 450),
    ],
    ids=["grows", "repeated", "shuffled", "restarts"],
)
def test_what_a_process_allocated_counts_once(service, way, sizes, order, expected):
    bodies = dumps(*sizes)
    service.send(way, [bodies[i] for i in order])
    assert service.total() == expected
    assert service.total(IN_USE) == 7


def test_senders_that_subtract_are_stored_as_sent(service):
    config = json.dumps({"alloc_space": {"units": "bytes"}}).encode()

    def as_go_sdk(body):
        service.ingest(**form(profile=body, sample_type_config=config), spyName="gospy")

    ways = [
        (as_go_sdk, {}),
        (lambda body: service.push(body, {"__delta__": "false"}), {}),
        (lambda body: service.push(body, {"__session_id__": "1"}), {}),
        (lambda body: service.push(body, name="godeltaprof_memory"), {}),
        (lambda body: service.ingest(body, format="pprof", cumulative="false"), {}),
        (lambda body: service.ingest(body, format="auto", cumulative="false"), {}),
        (lambda body: service.command([body], "--no-subtract"), {}),
        (lambda body: service.command([body], "--name", "godeltaprof_memory"), {}),
        (service.push, {"duration_ms": 1000}),
        (service.push, {"file": "app.py"}),
    ]
    for count, (send, more) in enumerate(ways):
        before = service.total()
        for body in dumps(100 + count, 200 + count, **more):
            send(body)
        assert service.total() - before == 300 + 2 * count, count


@pytest.mark.parametrize("way", ["push", "pprof"])
def test_differences_that_do_not_say_so_are_kept_whole(service, way):
    """A heap's hold more than they have allocated, and contention's look just like its totals."""
    service.send(way, dumps(3, 6))
    assert service.total() == 9
    for count in 2, 5:
        body = contention({"main;sync.(*Mutex).Unlock": count})
        service.push(body, name="mutex") if way == "push" else service.ingest(body, format=way)
    assert service.total(CONTENDED) == 7


@pytest.mark.parametrize("way", ["push", "pprof", "auto", "command"])
def test_a_process_whose_stack_has_fallen_sends_differences(service, way):
    service.send(way, [of_process(body, 1) for body in dumps(300, 100, 200, 400)])
    assert service.total() == 1000


@pytest.mark.parametrize("way", ["push", "pprof", "auto", "command"])
def test_processes_with_the_same_labels_and_stacks_all_count(service, way):
    sent = [of_process(body, i % 3) for i, body in enumerate(dumps(100, 200, 300, 400, 500, 600))]
    service.send(way, [sent[i] for i in (2, 0, 1, 3, 4, 5)])
    assert service.total() == 400 + 500 + 600


def test_jemallocs_rounding_is_no_restart(service):
    def dump(count):
        stacks = f"@ 0x10\n t*: 0: 0 [{count}: {count}000]\n@ 0x20\n t*: 0: 0 [1: 700000]\n"
        return f"heap_v2/524288\n t*: 0: 0 [1: 1]\n{stacks}MAPPED_LIBRARIES:\n0-30 r-xp 0 8:1 7 a\n"

    bodies = [dump(count) for count in range(1, 9)]
    seen = [folded_stacks(run("convert", "-", *ALLOCATIONS, stdin=b).stdout) for b in bodies]
    idle = [stacks["a!0x1f"] for stacks in seen]
    assert idle != sorted(idle)
    service.command([body.encode() for body in bodies])
    assert service.total() == seen[-1]["a!0xf"] + max(idle)


def test_any_sender_can_ask_for_it(service):
    first, second, third = dumps(100, 200, 300, file="app.py")
    service.push(first, {"__delta__": "true"})
    service.ingest(second, format="pprof", cumulative="true")
    service.command([third])
    assert service.total() == 300


def test_processes_are_told_apart_by_labels_and_by_stacks(service):
    for size in 100, 200:
        service.push(heap({"main;a": size}), {"pod": "1"})
        service.push(heap({"main;a": size + 1}), {"pod": "2"})
        service.push(heap({"main;a": size, "main;b": 10}))
        service.push(heap({"main;a": size, "main;c": 20}))
    assert service.total() == 200 + 201 + 210 + 220


def test_pushes_at_once_count_once(service):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(service.push, dumps(*range(10, 170, 10))))
    assert service.total() == 160


def test_a_refused_push_leaves_the_totals_alone(service):
    service.push(heap({"main;a": 100}))
    with pytest.raises(RpcError, match="ahead"):
        service.push(heap({"main;a": 200}, time_ms=now_ms() + 3_600_000))
    service.push(heap({"main;a": 250}))
    assert service.total() == 250


def test_the_totals_outlast_the_server_and_belong_to_a_tenant(place):
    first, second = dumps(100, 150)
    server = place.serve("--multi-tenant")
    server.tenant("red").push(first, name="memory")
    server.kill()
    server.start()
    for tenant in server.tenant("red"), server.tenant("blue"):
        tenant.push(second, name="memory")
        assert total(tenant) == 150


def test_what_was_deleted_whole_can_be_pushed_again(service):
    def delete(selector, start):
        times = ["--from", start, "--until", "now"]
        run("admin", "delete", selector, *times, "--url", service.server.url)

    whole = f'{{service_name="{service.name}"}}'
    bodies = [heap({"main;a": 100 * i}, time_ms=now_ms() - 600_000 // i**3) for i in (1, 2)]
    for selector, start, expected in [
        ('{service_name="another"}', "0", 200),
        (whole, "0", 200),
        (whole.replace("}", ',__type__!="alloc_space"}'), "0", 200),
        (whole, "now-5m", 100),
    ]:
        service.command(bodies, "--keep-time")
        delete(selector, start)
        service.command(bodies, *(["--keep-time"] if selector == whole else []))
        assert service.total() == expected


@pytest.mark.parametrize(
    ("sent", "selector"),
    [
        ({"__name__": "memory"}, 'service_name="unknown_service"'),
        ({"__name__": "godeltaprof_memory", "__delta__": "true"}, '__name__="memory"'),
    ],
    ids=["no service", "renamed"],
)
def test_deleting_finds_the_totals_by_the_labels_as_stored(service, sent, selector):
    own = f'case="{service.name}"'
    labels = {**sent, "case": service.name}
    series = push_series(labels, *dumps(100))
    everything = ["--from", "0", "--until", "now", "--url", service.server.url]
    for _ in range(2):
        service.server.call("push.v1.PusherService/Push", {"series": [series]})
        assert total(service.server, ALLOCATED, f"{{{own}}}") == 100
        run("admin", "delete", f"{{{own},{selector}}}", *everything)
        assert total(service.server, ALLOCATED, f"{{{own}}}") == 0


def test_a_server_without_a_store_subtracts_too(serve):
    server = serve(SAMPLE)
    for body in dumps(100, 150):
        server.push(body, name="memory")
    assert total(server) == 150


@pytest.mark.parametrize("way", ["pprof", "auto", "command"])
def test_a_block_profile_is_told_by_its_stacks(service, way):
    block = contention({"main;runtime.selectgo": 3, "main;sync.(*Mutex).Lock": 1})
    service.send(way, [block, contention({"main;sync.(*Mutex).Unlock": 2})])
    assert (service.total(BLOCKED), service.total(CONTENDED)) == (4, 2)


def test_name_says_which_kind_it_is(service):
    service.command([contention({"main;wait": 3})], "--name", "block")
    service.command([Process({}).answer("goroutine").body], "--name", "goroutine")
    service.command([contention({"main;wait": 5})], "--name", "locks")
    assert (service.total(BLOCKED), service.total(CONTENDED)) == (3, 0)
    assert service.total(GOROUTINES) == 3
    assert service.total(BLOCKED.replace("block", "locks")) == 5


def test_urls_are_operands(shared):
    with Target(Process({"main;a": 100}, waits=2)) as target:
        pages = f"http://me:hush@{target.address}/debug/pprof"
        done = run("convert", target.address, "--to", "folded")
        assert folded_stacks(done.stdout) == {"main;spin": 10}
        assert target.requests[0][0] == "/debug/pprof/profile" and "30 s" in done.stderr
        done = run("diff", f"{pages}/profile?seconds=1", f"{pages}/profile?x=hush", "--to", "svg")
        assert "spin" in done.stdout and "hush" not in done.stdout + done.stderr

        run("push", f"{pages}/block?token=hush", f"{pages}/heap", "--url", shared.url)
        selector = f'{{service_name="127.0.0.1",instance="{target.address}"}}'
        assert (total(shared, BLOCKED, selector), total(shared, ALLOCATED, selector)) == (2, 100)

        target.intercept = lambda page: Answer(heap({"main;a": 100 * target.asked[page]}))
        run("push", *[f"{pages}/delta_heap"] * 2, "--service", "deltas", "--url", shared.url)
        assert total(shared, ALLOCATED, '{service_name="deltas"}') == 300

        target.intercept = lambda page: Answer(status=404)
        for url, message in [
            (f"{pages}/heap?token=hush", f"{target.url}/debug/pprof/heap: it answered with HTTP"),
            (f"http://me:hush@127.0.0.1:{free_port()}/heap", "no answer"),
            ("http://me:1/hush@127.0.0.1/heap", "%2F"),
        ]:
            said = run("convert", url, status=1).stderr
            assert message in said and "hush" not in said
