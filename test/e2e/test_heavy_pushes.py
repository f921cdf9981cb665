"""Pushes near the memory limit: what is acknowledged can be sealed, and fails nobody else."""

import contextlib
import functools
import gzip
import hashlib
import re
import select
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import now_ms, run, wait_for
from harness.wire import field, message, varint
from s3_support import Proxy, error
from store_support import DAY_MS
from transport import PROTO, PUSH, Wire, assert_refused, post

LIMIT = "--memory-limit", "64MiB"
NAMES = ["", "cpu", "nanoseconds", "key", "span_id"]
KEY, SPAN_ID = 3, 4
FUNCTIONS = 100  # so that a location is one byte
SMALL = {f"main;handler{i % 20};work{i}": 1 for i in range(200)}


# A search for the heaviest push makes nearly the same one many times, so its parts are remembered.
@functools.cache
def noise(seed: object, size: int) -> bytes:
    return hashlib.shake_128(str(seed).encode()).digest(size)


@functools.cache
def location_of(number: int) -> bytes:
    return field(4, field(1, number) + field(4, field(1, number)))


@functools.cache
def pair(number: int, first: int, second: int) -> bytes:
    return field(number, message(first, second))


def pprof(samples: list[bytes], texts=(), functions=(), time_ms=0) -> bytes:
    """Each sample is worth 1. `texts` are numbered after NAMES, and name the functions if asked."""
    texts = [*texts, *(functions or [f"f{i}" for i in range(FUNCTIONS)])]
    count = len(functions) or FUNCTIONS
    first = len(NAMES) + len(texts) - count
    parts = [pair(1, 1, 2), pair(11, 1, 2), field(12, 1)]
    parts += [field(9, (time_ms or now_ms()) * 10**6)]
    parts += [field(2, sample + b"\x10\x01") for sample in samples]
    parts += map(location_of, range(1, count + 1))
    parts += [pair(5, i + 1, first + i) for i in range(count)]
    return b"".join(parts + [field(6, text) for text in [*NAMES, *texts]])


def series(profiles: list[bytes], service: str) -> bytes:
    labels = [message("__name__", "process_cpu"), message("service_name", service)]
    samples = [field(2, field(1, gzip.compress(profile, 1))) for profile in profiles]
    return field(1, b"".join([field(1, label) for label in labels] + samples))


def request(*profiles: bytes) -> bytes:
    return series(list(profiles), "heavy")


def stacks(count: int, seed: int = 0) -> bytes:
    """60 deep, and they share next to nothing."""
    frames = noise(seed, 60 * count).translate(bytes(1 + i % FUNCTIONS for i in range(256)))
    return request(pprof([field(1, frames[i : i + 60]) for i in range(0, len(frames), 60)]))


def functions(count: int, seed: int = 0, size: int = 8) -> bytes:
    names = [noise((seed, i), size).hex() for i in range(count)]
    return request(pprof([field(1, varint(i + 1)) for i in range(count)], functions=names))


def long_names(count: int, seed: int = 0) -> bytes:
    return functions(count, seed, 5000)


def labelled(key: int, values: list[str]) -> bytes:
    stack = field(1, b"\x01\x02")
    labels = [pair(3, key, len(NAMES) + i) for i in range(len(values))]
    return request(pprof([stack + label for label in labels], values))


def label_values(count: int, seed: int = 0) -> bytes:
    return labelled(KEY, [noise((seed, i), 8).hex() for i in range(count)])


def long_label_values(count: int, seed: int = 0) -> bytes:
    return labelled(KEY, [noise((seed, i), 500).hex() for i in range(count)])


def spans(count: int) -> bytes:
    return labelled(SPAN_ID, [noise(i, 8).hex() for i in range(count)])


def services(count: int) -> bytes:
    profile = pprof([field(1, b"\x01")], functions=["f"])
    return b"".join(series([profile], f"s{i}") for i in range(count))


def times(count: int, step_ms: int = 1) -> bytes:
    now, sample = now_ms(), field(1, b"\x01")
    return request(*[pprof([sample], [], ["f"], now - i * step_ms) for i in range(count)])


def shared_label(count: int, seed: int = 0) -> bytes:
    """Each series spells it out in the log."""
    texts = [*(f"v{seed}-{i}" for i in range(count)), "x" * 2000]
    shared = field(3, message(1, len(NAMES) + count))
    labels = [pair(3, KEY, len(NAMES) + i) + shared for i in range(count)]
    return request(pprof([field(1, b"\x01") + label for label in labels], texts))


def send(client, body: bytes):
    return client.request("POST", PUSH, body, headers=PROTO)


def total(client, days: int = 1) -> int:
    """It reads no symbols, and so fits where a flame graph would not."""
    series = client.select("SelectSeries", step=86400, start=now_ms() - days * DAY_MS)
    points = [point for one in series.get("series", []) for point in one["points"]]
    return round(sum(float(point["value"]) for point in points))


def seals(server) -> float:
    return server.metric("fornax_store_seal_duration_seconds_count")


def wait_until_sealed(server) -> None:
    wait_for(lambda: seals(server) and not server.metric("fornax_store_head_bytes"), "sealing")


class Directory:
    env = None

    def __init__(self, path):
        self.flags = "--data", path
        self._blocks = path / "blocks"

    @contextlib.contextmanager
    def taking_no_blocks(self):
        shutil.rmtree(self._blocks, ignore_errors=True)
        self._blocks.write_text("")
        yield
        self._blocks.unlink()


class Bucket:
    def __init__(self, proxy):
        self.flags = "--bucket", proxy.store.new_bucket()
        self.env, self._proxy = proxy.env, proxy

    @contextlib.contextmanager
    def taking_no_blocks(self):
        self._proxy.inject("(PUT|POST) .*/blocks/", error(403, "AccessDenied"), float("inf"))
        yield
        self._proxy.restore()


@pytest.fixture(params=["directory", "s3"])
def place(request, tmp_path):
    if request.param == "directory":
        yield Directory(tmp_path / "data")
    else:
        with Proxy(request.getfixturevalue("seaweed")) as proxy:
            yield Bucket(proxy)


def admin(place, *args):
    return run("admin", *args, *place.flags, *LIMIT, env=place.env)


def assert_too_heavy(reply, status=429):
    assert (reply.status, reply.json()["code"]) == (status, "resource_exhausted"), reply
    assert re.search(r"\d+ MiB.*--memory-limit", reply.json()["message"])


def push_the_most(client, shape, count: int) -> int:
    """From a count that is too heavy, downwards. Returns the one that was taken."""
    assert_too_heavy(send(client, shape(count)))
    while (reply := send(client, shape(count := count * 9 // 10))).status != 200:
        if reply.status != 503:  # just below what can never fit, it may not be known why it failed
            assert_too_heavy(reply)
    return count


# A count that is too heavy, and one that must be taken.
SHAPES = [
    (stacks, 12_000, 6000),
    (functions, 56_000, 26_000),
    (long_names, 750, 380),
    (label_values, 20_000, 9000),
    (long_label_values, 5000, 1900),
    (shared_label, 7000, 2000),
    (spans, 120_000, 70_000),
    (services, 2000, 1000),
    (times, 6000, 3500),
]


@pytest.mark.parametrize("shape, most, least", SHAPES, ids=[row[0].__name__ for row in SHAPES])
@pytest.mark.bulk
def test_the_heaviest_push_that_is_taken_can_be_sealed_after_a_kill(
    serve, place, shape, most, least
):
    server = serve(*place.flags, *LIMIT, env=place.env)
    with place.taking_no_blocks():
        count = push_the_most(server, shape, most)
        server.kill()
    assert count >= least
    admin(place, "verify")
    admin(place, "compact")
    admin(place, "verify")
    assert total(serve(*place.flags, env=place.env)) == count


@pytest.mark.parametrize(
    "shape, count",
    [
        (stacks, 7000),
        (long_names, 400),
        (label_values, 9000),
        (long_label_values, 2000),
        (shared_label, 3000),
    ],
)
def test_heavy_pushes_are_sealed_merged_and_deleted_within_the_limit(serve, place, shape, count):
    server = serve(*place.flags, *LIMIT, env=place.env)
    for seed in range(3):
        body = shape(count, seed)
        wait_for(lambda body=body: send(server, body).status == 200, "room for the push")
    server.push({"main": 1}, labels={"key": "doomed"})
    server.stop()
    admin(place, "compact")
    admin(place, "delete", '{key="doomed"}', "--from", "now-1d", "--until", "now")
    admin(place, "verify")
    assert total(serve(*place.flags, env=place.env)) == 3 * count


def test_a_restarted_server_seals_the_log_of_a_heavy_push(serve, place):
    server = serve(*place.flags, *LIMIT, "--head-age", "200ms", env=place.env)
    with place.taking_no_blocks():
        assert send(server, stacks(7500)).status == 200
        server.kill()
    wait_until_sealed(server.start())
    assert total(server) == 7500


@pytest.mark.parametrize("shape, count", [(stacks, 75_000), (label_values, 100_000)])
@pytest.mark.bulk
def test_a_push_that_nearly_fills_a_larger_limit_is_sealed(serve, place, shape, count):
    server = serve(*place.flags, "--memory-limit", "256MiB", env=place.env)
    assert send(server, shape(count)).status == 200
    wait_until_sealed(server)
    assert not server.metric("fornax_store_chore_failures_total")
    assert total(server) == count


def test_rows_of_many_days_are_sealed(serve):
    server = serve(*LIMIT, "--retention", "0", "--head-age", "200ms")
    assert send(server, times(300, DAY_MS)).status == 200
    wait_until_sealed(server)
    assert total(server, days=301) == 300


def test_a_refused_push_leaves_nothing_behind(serve):
    server = serve(*LIMIT)
    server.push({"main": 1}, "heavy")
    assert_too_heavy(send(server, long_names(700)))
    assert_too_heavy(send(server, stacks(12_000)))
    server.push({"main": 2}, "heavy")
    assert server.metric("fornax_memory_used_bytes") < 2 << 20
    assert sum(path.stat().st_size for path in server.data.glob("log*/*")) in range(1, 4096)
    assert server.metric("fornax_ingest_refused_total", reason="limit") == 2
    assert server.stacks() == {"main": 3}


def test_an_upload_that_is_too_heavy_is_not_asked_for_again(serve):
    server = serve(*LIMIT)
    body = "".join(f"{noise(i, 8).hex()} 1\n" for i in range(100_000)).encode()
    assert_too_heavy(server.request("POST", "/ingest?name=heavy", body), 413)


def test_medium_pushes_that_race_into_one_service_are_all_sealed(serve, place):
    server = serve(*place.flags, *LIMIT, "--head-age", "300ms", env=place.env)

    def push(seed):
        body = stacks(500 + 100 * (seed % 4), seed)
        wait_for(lambda: send(server, body).status == 200, "room for the push")

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(push, range(24)))
    wait_until_sealed(server)
    assert total(server) == 24 * 650


def test_only_the_tenant_who_filled_the_heads_is_held_back(serve, place):
    server = serve(*place.flags, "--memory-limit", "128MiB", "--multi-tenant", env=place.env)
    loud, quiet = server.tenant("loud"), server.tenant("quiet")
    with place.taking_no_blocks():
        taken = 0
        while (reply := send(loud, stacks(1000, taken))).status == 200:
            taken += 1
            quiet.push(SMALL)
        assert reply.status == 503 and "waiting to be written as blocks" in reply.text
        for _ in range(5):
            quiet.push(SMALL)
        assert server.metric("fornax_store_head_bytes") < 40 << 20
    wait_for(lambda: send(loud, stacks(1000, taken)).status == 200, "sealing to catch up")
    assert total(loud) == 1000 * (taken + 1)
    assert total(quiet) == len(SMALL) * (taken + 5)


@pytest.mark.bulk
def test_others_go_on_beside_the_heaviest_head_that_is_never_sealed(serve, place):
    server = serve(*place.flags, *LIMIT, "--multi-tenant", env=place.env)
    with place.taking_no_blocks():
        push_the_most(server.tenant("loud"), functions, 56_000)
        for _ in range(5):
            server.tenant("quiet").push(SMALL)
        assert total(server.tenant("quiet")) == 5 * len(SMALL)


def test_large_requests_leave_memory_for_a_small_push(serve):
    server = serve("--memory-limit", "128MiB", "--multi-tenant", "--read-timeout", "1h")
    server.tenant("quiet").push(SMALL)
    wait_for(lambda: server.metric("fornax_store_head_bytes"), "the background work to begin")
    size = 1_800_000
    with contextlib.ExitStack() as stack:
        for tenant in range(80):
            headers = f"X-Scope-OrgID: t{tenant}", f"Content-Length: {size}"
            wire = stack.enter_context(
                Wire(server.http, post(PUSH, *headers, body=bytes(size - 1)))
            )
            # A server that lags reads several at once, and may refuse any of them. So go on until
            # the latest is refused, as the memory is then full.
            is_enough = tenant >= 49
            if select.select([wire.socket], [], [], 1 if is_enough else 0.02)[0] and is_enough:
                break
        assert_refused(wire.reply(), 503, "--memory-limit")
        assert send(server.tenant("quiet"), stacks(800)).status == 200


def test_a_flood_of_huge_pushes_fails_no_small_one_and_stops_no_sealing(serve, place):
    flags = "--memory-limit", "128MiB", "--multi-tenant", "--head-age", "300ms"
    server = serve(*place.flags, *flags, env=place.env)
    loud, quiet = server.tenant("loud"), server.tenant("quiet")
    bodies = [stacks(60_000), label_values(60_000), stacks(20_000), long_names(1000)]
    outcomes, done = Counter(), threading.Event()

    def flood(body):
        for _ in range(100):
            if not done.is_set():
                with contextlib.suppress(ConnectionError):  # it was refused before it was read
                    outcomes[send(loud, body).status] += 1

    with ThreadPoolExecutor(len(bodies)) as threads:
        floods = threads.map(flood, bodies)
        pushes = 0
        try:
            while pushes < 2000 and (outcomes.total() < 12 or seals(server) < 3):
                quiet.push(SMALL)
                pushes += 1
        finally:
            done.set()
        list(floods)
    assert outcomes[429] + outcomes[503] and set(outcomes) <= {200, 429, 503}
    assert seals(server) >= 3
    assert total(quiet) == pushes * len(SMALL)
