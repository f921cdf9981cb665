"""A damaged block costs only its damaged partitions, and stops nobody else."""

from pathlib import Path

import pytest

from cluster_support import at_once
from harness import wait_for
from places import BRISK, is_lost, only_s3
from s3_support import Proxy, error
from store_reader import Cursor, expand
from store_support import DAY_MS, HOUR_MS

SERVICES = [f"service{n:03}" for n in range(200)]
VICTIM = SERVICES[77]
ALWAYS = ("--from", "0", "--until", "now")


def middle(extent):
    offset, size = extent.numbers(2)
    extent.take(8)
    return offset + size // 2, slice(offset, offset + size)


def spots(block, listed):
    """An offset in each section of the victim's partition, and in each part that all share."""
    found = {"footer": listed.size - listed.footer_size // 2, "trailer": listed.size - 11}
    found["spare footer"] = listed.size - listed.index_size - listed.footer_size // 2
    footer = Cursor(block[-listed.footer_size :])
    footer.text()
    for _ in footer.each():
        service, _ = footer.text(), footer.numbers(5)
        sections = {name: middle(footer) for name in ("series", "rows", "ids", "symbols")}
        footer.number()
        sections["totals"] = middle(footer)
        if service == VICTIM:
            rows = Cursor(expand(block[sections["rows"][1]]))
            assert rows.number() >= 1
            sections["samples"] = middle(rows)
            assert all(where.stop > where.start for _, where in sections.values())
            return found | {name: at for name, (at, _) in sections.items()}
    raise AssertionError("the victim has no partition")


class Fleet:
    """One block of 200 services."""

    def __init__(self, place, midnight):
        self.place, self.midnight = place, midnight
        server = place.serve()
        self.pushes = [(name, 0) for name in SERVICES] + [(VICTIM, n) for n in range(1, 40)]
        at_once(lambda push: self.push(server, *push), self.pushes)
        server.stop()
        place.end_grace()
        (self.key,) = place.live()
        self.spots = spots(place.read(self.key), place.manifest().blocks[0])

    def push(self, server, service, minute):
        stacks = {f"{service};f{n}": 1 for n in range(20)}
        server.push(stacks, service, time_ms=self.midnight + minute * 60_000)

    def check(self, server, without=None):
        expected = {name: 40 if name == VICTIM else 1 for name in SERVICES if name != without}
        stacks = {f"{name};f{n}": value for name, value in expected.items() for n in range(20)}
        assert server.stacks(start=1) == stacks


def test_one_flipped_bit_costs_one_service_of_200_or_none(place, ledger):
    fleet = Fleet(place, ledger.midnight)
    sound = place.backup()
    for section, at in fleet.spots.items():
        print("a flip in:", section)
        for key in set(place.keys()) - set(sound):
            place.remove(key)
        place.restore(sound)
        place.flip_a_bit(fleet.key, at)
        damaged = place.read(fleet.key)
        loses = section not in ("footer", "spare footer", "trailer")

        said = place.admin("verify", status=1).stderr
        assert fleet.key in said
        assert [name for name in SERVICES if name in said] == [VICTIM] * loses
        assert "quarantine" in place.admin("verify", "--drop-damaged").stdout
        assert place.aside("damaged") == [Path(fleet.key).stem]
        assert place.read(fleet.key) == damaged
        server = place.serve()
        fleet.check(server, without=VICTIM if loses else None)
        server.stop()
        place.admin("verify")


def test_a_sound_copy_brings_the_rest_back_with_no_outage(place, ledger):
    fleet = Fleet(place, ledger.midnight)
    sound = place.backup(fleet.key)
    place.flip_a_bit(fleet.key, fleet.spots["symbols"])
    server = place.serve(*BRISK, "--trash-time", "1ms")
    assert is_lost(lambda: fleet.check(server))
    assert len(server.stacks(f'{{service_name!="{VICTIM}"}}', start=1)) == 199 * 20

    place.admin("verify", "--drop-damaged", on=server)
    fleet.check(server, without=VICTIM)
    assert "(damaged)" in place.admin("inspect", on=server).stdout
    assert server.metric("fornax_store_aside_bytes", reason="damaged") == len(sound[fleet.key])
    assert fleet.key in place.admin("undelete", on=server, status=None).stderr
    fleet.check(server, without=VICTIM)

    fleet.push(server, VICTIM, 5)
    place.restore(sound)
    place.admin("undelete", on=server)
    fleet.check(server)
    assert not place.manifest().asides


def test_delete_is_final_for_the_quarantine_too(place, ledger):
    fleet = Fleet(place, ledger.midnight)
    sound = place.backup(fleet.key)
    place.flip_a_bit(fleet.key, fleet.spots["symbols"])
    place.admin("verify", "--drop-damaged")
    place.admin("delete", f'{{service_name="{VICTIM}"}}', *ALWAYS)
    place.restore(sound)
    place.admin("undelete")
    place.remove("manifest")
    place.admin("rebuild")
    fleet.check(place.serve(), without=VICTIM)


@pytest.mark.parametrize("history", ["none", "a_deletion"])
def test_a_missing_block_that_was_given_up_comes_back_from_a_backup(place, ledger, history):
    place.fill(ledger, [0, 5])
    if history == "a_deletion":
        place.admin("delete", '{service_name="another"}', *ALWAYS)
    sound = place.backup(key := place.live()[0])
    place.remove(key)
    place.admin("verify", "--drop-damaged")
    place.serve_tidied().stop()
    place.restore(sound)
    place.admin("undelete")
    place.check(ledger)


@pytest.mark.parametrize("cure", ["dropped", "mended", "lost"])
def test_late_profiles_beside_a_damaged_footer_stop_no_other_tenant(place, ledger, cure):
    flags = ["--multi-tenant", "--head-size", "1", *BRISK]  # one head that is stuck would stop all
    server = place.serve("--multi-tenant")
    early = set(at_once(lambda _: ledger.push(server.tenant("hurt")), range(12)))
    server.stop()
    (key,) = place.live()
    sound = place.backup(key)
    place.flip_a_bit(key, -30)
    if cure == "lost":
        place.remove(key)

    server = place.serve(*flags)
    hurt, other = server.tenant("hurt"), server.tenant("other")
    for turn in range(6):
        at_once(lambda n: ledger.send(hurt, n) if n else ledger.push(hurt), [0, 0, turn + 1])
        other.push({"main;fine": 1}, time_ms=ledger.midnight + HOUR_MS + turn)
    hurt.push({"main;earlier": 1}, "another", time_ms=ledger.midnight - DAY_MS)
    wait_for(lambda: not place.manifest().logs, "sealing")
    assert other.stacks(start=1) == {"main;fine": 6} and server.get("/ready").status == 200
    assert hurt.stacks(start=1, end=ledger.midnight - 1) == {"main;earlier": 1}
    assert is_lost(lambda: ledger.read(hurt, 0))
    assert "set aside" in server.log and "(waiting)" in place.admin("inspect", on=server).stdout
    assert server.metric("fornax_store_aside_bytes", reason="waiting")

    hurt = server.restart().tenant("hurt")
    if cure == "mended":
        place.restore(sound)
    else:
        place.admin("verify", "--drop-damaged", on=server)
    wait_for(lambda: not place.aside("waiting"), "the profiles that waited")
    if cure == "lost":
        ledger.forget(early - set(range(1, 7)))
    wait_for(lambda: not is_lost(lambda: ledger.read(hurt, 0)), "an answer")
    assert ledger.read(hurt, 0) == ledger.stored


@only_s3
@pytest.mark.parametrize("role", ["all", "writer"])
def test_a_server_that_cannot_seal_says_so_and_recovers(place, ledger, role):
    with Proxy(place.s3) as proxy:
        server = place.serve("--role", role, *BRISK, env=proxy.env)
        proxy.inject("^(PUT|POST) .*/blocks/", error(500, "InternalError"), float("inf"))
        ledger.push(server)
        wait_for(lambda: "cannot be sealed" in server.get("/ready").text, "it to say so")
        assert server.get("/ready").status == 503 and not place.live()
        ledger.check(place.serve("--role", "querier"))

        proxy.restore()
        wait_for(lambda: server.get("/ready").status == 200, "readiness, with no push")
        assert place.live()
        ledger.push(server)
        server.stop()
    place.check(ledger)


def test_a_server_that_cannot_seal_into_its_directory_says_so_and_recovers(server, ledger):
    server.stop()
    server.args += BRISK
    server.start()
    blocks = server.data / "blocks"
    if blocks.exists():
        blocks.rmdir()
    blocks.write_text("in the way")
    ledger.push(server)
    wait_for(lambda: "cannot be sealed" in server.get("/ready").text, "it to say so")
    assert server.get("/ready").status == 503
    ledger.check(server)
    blocks.unlink()
    wait_for(lambda: server.get("/ready").status == 200, "readiness, with no push")
    ledger.check(server.restart())
