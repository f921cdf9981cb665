"""A data directory on a disk that is full."""

import resource
import subprocess
from pathlib import Path

import pytest

from cluster_support import at_once
from drilldown import UPLOADS, upload, uploads_of
from harness import need, wait_for
from places import BRISK, Directory, bulk, failure, wait_for_all
from store_support import DAY_MS

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def small_disk(request, tmp_path):
    """A tmpfs, of 1 MiB by default, which lasts as long as the process that has it mounted."""
    script = 'mount -t tmpfs -o size=$1 tmpfs "$0" && echo mounted && read -r _'
    command = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    command.append(getattr(request, "param", "1m"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs in a namespace")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def fill(disk):
    with pytest.raises(OSError, match="No space left"), (disk / "filler").open("ab", 0) as filler:
        for _ in range(100_000):
            filler.write(bytes(4096))


def check_refusing(server, ledger, cause):
    error = wait_for(lambda: ledger.refuses(server), "a refusal")
    assert (error.status, error.code) == (503, "unavailable") and cause in error.message
    ledger.check(server)


def test_a_full_disk_refuses_pushes_serves_queries_and_recovers(small_disk, serve, ledger):
    server = serve("--data", small_disk / "data")
    wait_for((small_disk / "data/reserve").exists, "the reserve")
    ledger.push(server)
    ledger.push(server.restart())
    fill(small_disk)
    check_refusing(server, ledger, "No space left")
    check_refusing(server.restart(), ledger, "No space left")
    ready = server.get("/ready")
    assert ready.status == 503 and "No space left" in ready.text

    (small_disk / "filler").unlink()
    wait_for(lambda: server.get("/ready").status == 200, "readiness, with no push to find it out")
    ledger.push(server)
    server.kill()
    ledger.check(server.start())
    server.stop()


def test_an_upload_can_be_deleted_from_a_full_disk(small_disk, serve):
    server = serve("--data", small_disk / "data")
    wait_for((small_disk / "data/reserve").exists, "the reserve")
    large, small = (upload(server, "a", b"main;work 1\n" * lines) for lines in (10_000, 1))
    fill(small_disk)
    assert "No space left" in failure(lambda: upload(server, "b", b"main 1\n")).message
    server.call(UPLOADS + "Delete", {"id": large["id"]})
    assert [one["id"] for one in uploads_of(server)] == [small["id"]]
    server.stop()


def test_a_limit_on_file_size_is_as_a_full_disk(server, ledger):
    ledger.push(server)
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4000, before[1]))
    check_refusing(server, ledger, "File too large")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
    ledger.push(server)
    server.kill()
    ledger.check(server.start())


def wait_for_a_push(server, attempt):
    wait_for(lambda: server.get("/ready").status == 200 and not failure(attempt), "room")


@pytest.mark.parametrize("small_disk", ["32m"], indirect=True)
@pytest.mark.parametrize("reserve", ["kept", "missing"])
@pytest.mark.bulk
def test_lowering_retention_frees_a_disk_that_200_tenants_filled(
    small_disk, serve, ledger, reserve
):
    place = Directory(serve, small_disk / "data")
    tenants, days = [f"{n:03}-{'t' * 120}" for n in range(200)], [0, *range(10, 20)]
    server = place.serve("--multi-tenant")

    def push(tenant):
        for day in days:
            server.tenant(tenant).push({"main": 1}, time_ms=ledger.midnight - day * DAY_MS)

    at_once(push, tenants)
    server.stop()
    place.serve_tidied().stop()
    assert 256 * KIB < len(place.read("manifest")) < len(place.read("reserve"))
    if reserve == "missing":
        place.remove("reserve")
    fill(small_disk)

    server = place.serve("--multi-tenant", "--retention", "5d", *BRISK)
    wait_for_a_push(server, lambda: ledger.push(server.tenant("new")))
    assert len(place.keys("blocks/")) < 200 * len(days)
    wait_for(lambda: (place.path / "reserve").exists(), "a new reserve")
    server.kill()
    server = place.serve("--multi-tenant")
    ledger.check(server.tenant("new"))
    assert all(server.tenant(tenant).stacks(start=1) == {"main": 1} for tenant in tenants)
    assert "retention: 5d" in place.admin("inspect", on=server).stdout
    place.admin("verify", on=server)
    server.stop()


@pytest.mark.parametrize("small_disk", ["40m"], indirect=True)
def test_a_full_disk_takes_the_oldest_of_the_trash_and_no_more(small_disk, serve, ledger):
    place = Directory(serve, small_disk / "data")
    server = place.serve()
    for day in range(20, 26):
        server.push(bulk(4 * MIB, day), f"bulk{day}", time_ms=ledger.midnight - day * DAY_MS)
        server.restart()
    server.stop()
    blocks = place.live()
    server = place.serve("--retention", "10d")
    wait_for(lambda: len(place.aside("expired")) == 6, "the trash")
    fill(small_disk)
    wait_for_a_push(server, lambda: ledger.push(server))
    server.stop()

    place.admin("undelete")
    left = [key for key in blocks if key in place.live()]
    assert 0 < len(left) < 6 and left == blocks[-len(left) :]
    place.admin("verify")


def test_a_full_disk_takes_nothing_that_retention_keeps(small_disk, serve, ledger):
    """The trash may hold such blocks for a moment, when a longer retention has just been set."""
    place = Directory(serve, small_disk / "data")
    place.fill(ledger, [0, 10, 20])
    place.serve_tidied("--retention", "3m").stop()
    fill(small_disk)
    server = place.serve("--retention", "90d", *BRISK)
    wait_for(lambda: not place.aside("expired") or "chore=compact" in server.log, "its upkeep")
    (small_disk / "filler").unlink()
    wait_for_all(ledger, server)
    server.stop()


@pytest.mark.parametrize("small_disk", ["4m"], indirect=True)
def test_lowering_retention_frees_a_disk_that_a_log_filled(small_disk, serve, ledger):
    place = Directory(serve, small_disk / "data")
    server = place.serve()
    ledger.push(server)
    server.push(bulk(2 * MIB), "bulk", time_ms=ledger.midnight - 20 * DAY_MS)
    wait_for(lambda: (small_disk / "data/reserve").exists(), "the reserve")
    server.kill()
    fill(small_disk)
    server = place.serve("--retention", "10d", *BRISK)
    wait_for_a_push(server, lambda: ledger.push(server))
    ledger.check(server)
    server.stop()
