"""No slip with retention destroys data: the store remembers its policy, and has a trash."""

import os
import socket
import subprocess
import time

import pytest

from cluster_support import at_once
from harness import need, wait_for
from places import (
    BRISK,
    bulk,
    failure,
    only_s3,
    push_days,
    released,
    wait_for_all,
)
from s3_support import Proxy
from store_support import DAY_MS

SECOND = 10**9
MIB = 1 << 20
FOR_EVER = ("--retention", "0")
PROMPT = (*BRISK, "--grace-period", "200ms")  # S3 too deletes at once

CLOCK_SHIM = """
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now), error = errno;
    if (clock == CLOCK_REALTIME && access(SWITCH, F_OK) == 0)
        now->tv_sec += 365 * 86400;
    errno = error;
    return result;
}
"""


@pytest.fixture
def wrong_clock(place, tmp_path):
    """Variables for a server, and a file: while that exists, its clock is a year ahead."""
    switch, shim = tmp_path / "ahead", tmp_path / "clock.so"
    command = [need("cc"), "-shared", "-fPIC", f'-DSWITCH="{switch}"', "-o", shim, "-xc", "-"]
    subprocess.run(command, input=CLOCK_SHIM, text=True, check=True)
    asan = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    env = {"LD_PRELOAD": str(shim), "ASAN_OPTIONS": asan}
    if not place.is_s3:
        yield env, switch
        return
    with Proxy(place.s3) as proxy:
        proxy.ignore("x-amz-date")  # S3 would refuse the wrong date, and so hide the fault
        yield env | proxy.env, switch


def trash(place, *flags, blocks):
    """Leaves a server running that has put so many blocks in the trash."""
    server = place.serve(*flags)
    wait_for(lambda: len(place.aside("expired")) == blocks, "the trash")
    return server


def test_a_start_without_the_flag_keeps_ninety_days(place, ledger):
    place.fill(ledger, range(90), *FOR_EVER)
    before = place.backup("manifest"), place.keys("blocks/")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = ["--http", f"127.0.0.1:{taken.getsockname()[1]}", "--grpc", "127.0.0.1:0"]
        for flags in ([], ["--retention", "3m"]):
            assert "in use" in place.refusal(*busy, *flags)
    assert (place.backup("manifest"), place.keys("blocks/")) == before

    server = place.serve_tidied()
    ledger.push(server, 400)
    ledger.check(server)
    assert not place.manifest().asides
    assert "retention: for ever" in place.admin("inspect", on=server).stdout


def test_a_new_store_keeps_31_days_and_each_flag_changes_only_its_own_limit(place):
    for flags, policy in [
        ([], "31d"),
        (["--retention-size", "1GiB"], "31d, within 1"),
        (["--retention", "90d"], "90d, within 1"),
        ([], "90d, within 1"),
        (["--retention-size", "0"], "90d\n"),
    ]:
        place.serve(*flags).stop()
        assert f"retention: {policy}" in place.admin("inspect").stdout


def test_a_store_of_format_1_loses_nothing_old(place, ledger):
    place.fill(ledger, range(0, 90, 3), *FOR_EVER, program=released())
    assert place.manifest().version == 1
    server = place.serve_tidied()
    assert "keeps everything" in server.log
    ledger.push(server)
    server.stop()
    assert place.manifest().version == 2
    ledger.check(place.serve_tidied())
    assert not place.manifest().asides


@only_s3
def test_all_pods_follow_the_policy(place, ledger):
    writer = place.serve("--role", "writer", *BRISK, *FOR_EVER)
    compactor = place.serve("--role", "compactor", *BRISK)
    querier = place.serve("--role", "querier", "--retention", "3m")
    old, recent = push_days(ledger, writer, [90, 60]), push_days(ledger, writer, [0, 1])
    wait_for(lambda: len(place.live()) == 4, "sealing")
    wait_for(lambda: ledger.read(querier) == old | recent, "the querier, despite its flag")
    assert "follows the store's retention" in querier.log

    place.serve("--role", "writer", "--retention", "10d").stop()
    wait_for(lambda: len(place.aside("expired")) == 2, "the compactor")
    wait_for(lambda: ledger.read(querier) == recent, "the querier")
    wait_for(lambda: querier.metric("fornax_store_blocks") == 2, "the querier to see the trash")
    wait_for(lambda: failure(lambda: ledger.send(writer, min(old))), "the writer")
    compactor.restart()
    assert place.manifest().retention == 10 * 86400 * SECOND

    place.admin("undelete")
    wait_for(lambda: querier.metric("fornax_store_blocks") == 4, "the querier")
    ledger.check(querier)
    wait_for(lambda: not failure(lambda: ledger.send(writer, min(old))), "the writer")


@pytest.mark.parametrize("online", [False, True], ids=["stopped", "online"])
def test_undelete_brings_back_what_three_minutes_meant_as_months_took(place, ledger, online):
    recent = place.fill(ledger, range(0, 50, 10), *FOR_EVER)
    place.fill(ledger, [70, 80])
    blocks = place.keys("blocks/")
    server = trash(place, "--retention", "3m", *PROMPT, blocks=7)
    assert not ledger.read(server)
    size = sum(len(place.read(key)) for key in blocks)
    wait_for(lambda: server.metric("fornax_store_aside_bytes", reason="expired") == size, "it")
    assert place.admin("inspect", on=server).stdout.count("(expired)") == 7

    def undelete(*flags):
        if online:
            return place.admin("undelete", *flags, on=server)
        server.stop()
        done = place.admin("undelete", *flags)
        server.args = [str(flag) for flag in (*place.flags, *PROMPT)]
        server.start()
        return done

    assert "retention: 60d" in undelete("--retention", "60d").stdout
    assert ledger.read(server) == recent and len(place.aside("expired")) == 2
    done = undelete()
    assert "brought back 2 blocks" in done.stdout and "retention: for ever" in done.stdout
    ledger.check(server)
    assert "brought back 0 blocks" in undelete().stdout
    assert sorted(place.live()) == blocks


def test_undelete_puts_back_the_retention_from_before_the_slip(place, ledger):
    place.fill(ledger, [0, 20, 80], "--retention", "90d")
    trash(place, "--retention", "3m", blocks=3).stop()
    assert "retention: 90d" in place.admin("undelete").stdout
    place.check(ledger)


def test_a_longer_retention_brings_them_back_by_itself(place, ledger):
    place.fill(ledger, [0, 20, 80], *FOR_EVER)
    trash(place, "--retention", "3m", blocks=3).kill()
    wait_for_all(ledger, place.serve("--retention", "90d"))


@pytest.mark.parametrize("sealed", [False, True], ids=["in_a_log", "in_blocks"])
def test_profiles_that_were_pushed_again_meanwhile_count_once(place, ledger, sealed):
    whole_day, other_day = place.fill(ledger, [3] * 4), place.fill(ledger, [5] * 6)
    trash(place, "--retention", "3m", blocks=2).stop()
    writer = place.serve("--role", "writer", "--retention", "90d")  # it leaves the trash alone
    at_once(lambda n: ledger.send(writer, n), [*whole_day, *sorted(other_day)[:3]])
    push_days(ledger, writer, [3, 5])
    writer.stop() if sealed else writer.kill()
    assert len(place.aside("expired")) == 2
    place.admin("undelete")
    place.check(ledger)
    place.admin("compact")
    assert sum(block.rows for block in place.manifest().blocks) == len(ledger.stored)


def test_a_clock_a_year_ahead_for_two_seconds_loses_nothing(place, ledger, wrong_clock):
    env, ahead = wrong_clock
    place.fill(ledger, range(0, 25, 5))
    server = place.serve(*PROMPT, env=env)
    ledger.push(server)
    ahead.touch()
    wait_for(lambda: not place.live(), "the clock to expire everything")
    time.sleep(2)
    ahead.unlink()
    wait_for(lambda: not place.aside("expired"), "the blocks to come back")
    wait_for_all(ledger, server)


def test_neither_a_jump_of_the_clock_nor_restarts_shorten_the_trash(place, ledger, wrong_clock):
    env, ahead = wrong_clock
    place.fill(ledger, [20, 25])
    began = time.monotonic()
    flags = ["--retention", "10d", "--trash-time", "60s", *PROMPT]
    trash(place, *flags, blocks=2).stop()
    for change_the_clock in (ahead.touch, ahead.unlink, ahead.touch):
        server = place.serve(*flags, env=env)
        change_the_clock()
        before = place.manifest().clock
        wait_for(lambda before=before: place.manifest().clock > before, "time in the trash")
        server.kill()
    assert place.manifest().clock <= (time.monotonic() - began) * SECOND
    assert "brought back 2 blocks" in place.admin("undelete").stdout
    place.check(ledger)


def test_the_trash_is_emptied_after_its_time_and_no_sooner(place, ledger):
    ledger.forget(place.fill(ledger, [20, 25]))
    place.fill(ledger, [0])
    began = time.monotonic()
    server = trash(place, "--retention", "10d", "--trash-time", "2s", *PROMPT, blocks=2)
    server.restart()
    wait_for(lambda: not place.aside("expired"), "the trash to be emptied")
    assert time.monotonic() - began >= 2
    wait_for(lambda: place.keys("blocks/") == place.live(), "the blocks to be deleted")
    assert "brought back 0 blocks" in place.admin("undelete", on=server).stdout
    ledger.check(server)


def fill_in_bulk(place, ledger, days, size):
    """Gives the blocks, oldest first."""
    server = place.serve()
    for day in days:
        server.push(bulk(size, day), "bulk", time_ms=ledger.midnight - day * DAY_MS)
    server.stop()
    place.admin("compact")
    return place.live()


def test_an_absurd_size_is_refused(place, ledger):
    fill_in_bulk(place, ledger, [0, 1], 6 * MIB)
    before = place.backup("manifest"), place.keys("blocks/")
    assert "at least 1MiB" in place.refusal("--retention-size", "50", status=2)
    assert "nine tenths" in place.refusal("--retention-size", "1MiB", status=None)
    assert (place.backup("manifest"), place.keys("blocks/")) == before
    trash(place, "--retention", "3m", blocks=2).stop()
    assert "nine tenths" in place.refusal("--retention-size", "1MiB", status=None)


def test_the_size_limit_takes_the_trash_first_and_then_the_oldest_blocks(place, ledger):
    blocks = fill_in_bulk(place, ledger, [25, 20, 3, 2, 1], MIB)
    trash(place, "--retention", "10d", blocks=2).stop()
    for gone in (1, 3):
        limit = sum(len(place.read(key)) for key in blocks[gone:])
        server = place.serve("--retention-size", limit, *PROMPT)
        left = sorted(blocks[gone:])
        wait_for(lambda left=left: place.keys("blocks/") == left, "the size limit")
        server.stop()
        assert place.live() == blocks[max(gone, 2) :]
    assert "brought back 0 blocks" in place.admin("undelete").stdout


def test_delete_is_final_for_what_is_in_the_trash_too(place, ledger):
    place.fill(ledger, [0, 0, 0, 20, 20, 20] * 3)
    trash(place, "--retention", "10d", blocks=1).stop()
    doomed = [n for n in ledger.stored if n % 3 == 2]
    old = sum(ledger.times[n] < ledger.midnight for n in doomed)
    delete = ("delete", '{pod="2"}', "--from", "0", "--until", "now")
    for flags in (["--dry-run"], []):
        told = place.admin(*delete, *flags).stdout
        assert f" {len(doomed) - old} row" in told and (f"and {old} in the trash" in told) == (
            old > 0
        )
    ledger.forget(doomed)
    place.admin("undelete")
    place.check(ledger)
