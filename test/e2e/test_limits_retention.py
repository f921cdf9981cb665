"""Each tenant's retention, which the store remembers, and sharing --retention-size."""

import pytest

from harness import now_ms, wait_for
from places import BRISK, bulk, failure, only_directory, only_s3
from store_support import DAY_MS

FLAGS = ("--multi-tenant", *BRISK)
LONG = "overrides:\n  long: {retention: 100d}\n  short: {retention: 10d}\n"


@pytest.fixture
def limits(tmp_path):
    def write(text):
        (tmp_path / "limits.yaml").write_text(text)
        return "--limits-file", tmp_path / "limits.yaml"

    return write


def push(server, tenant, days, size=0):
    for day in days:
        stacks = {f"day{day}": 1, **bulk(size, day)}
        server.tenant(tenant).push(stacks, time_ms=now_ms() - day * DAY_MS)


def days_of(server, tenants):
    stacks = server.tenant(tenants).stacks(start=1)
    return sorted(int(name[3:]) for name in stacks if name.startswith("day") and len(name) < 9)


def fill(place, *flags):
    server = place.serve(*FLAGS, *flags)
    push(server, "long", [1, 50, 90])
    push(server, "short", [2, 8])
    push(server, "other", [3, 20])
    server.stop()


def is_whole(server):
    return days_of(server, "long|other|short") == [1, 2, 3, 8, 20, 50, 90]


@only_directory
def test_a_process_without_the_file_or_with_an_older_one_loses_nothing(place, limits):
    older = "overrides:\n  long: {retention: 40d}\n"
    place.serve(*FLAGS, *limits(older)).stop()
    fill(place, *limits(LONG))
    place.admin("compact")
    place.remove("manifest")
    place.admin("rebuild")
    assert place.manifest().terms["long"] == (100 * DAY_MS * 10**6, -1)
    assert "retention of long, by the limits file: 100d\n" in place.admin("inspect").stdout
    for text in None, older, "overrides:\n", "defaults: {retention: 30d}":
        server = place.serve_tidied(*FLAGS, *(limits(text) if text else ()))
        assert is_whole(server) and not place.manifest().asides
        assert ("the store keeps more than the limits file says" in server.log) == bool(text)
        server.stop()
    server = place.serve_tidied(*FLAGS, *limits("overrides: {long: {retention: default}}"))
    assert days_of(server, "long") == [1] and len(place.aside("expired")) == 2


@only_directory
def test_a_shorter_retention_passes_through_the_trash(place, limits):
    fill(place, *limits(LONG))
    slip = "defaults: {retention: 5d}\n" + LONG.replace("100d", "100h")
    server = place.serve(*FLAGS, *limits(LONG))
    limits(slip)
    wait_for(lambda: len(place.aside("expired")) == 3, "the trash")
    assert days_of(server, "long|other|short") == [1, 2, 3, 8]
    assert "correct that file too" in place.admin("undelete", on=server).stderr
    assert is_whole(server)
    server.stop()
    assert is_whole(place.serve_tidied(*FLAGS, *limits(slip)))


@only_directory
def test_putting_the_old_file_back_brings_the_blocks_back(place, limits):
    fill(place, *limits(LONG))
    place.serve_tidied(*FLAGS, *limits(LONG.replace("100d", "10d"))).stop()
    assert len(place.aside("expired")) == 2
    assert is_whole(place.serve(*FLAGS, *limits(LONG)))


@only_directory
def test_a_shorter_flag_and_a_longer_file_take_effect_together(place, limits):
    fill(place, "--retention", "0")
    server = place.serve_tidied(*FLAGS, "--retention", "5d", *limits(LONG))
    assert days_of(server, "long|other|short") == [1, 2, 3, 8, 50, 90]
    assert len(place.aside("expired")) == 1


@only_directory
def test_a_smaller_size_passes_through_the_trash(place, limits):
    server = place.serve(*FLAGS)
    for tenant in "lab", "shop":
        push(server, tenant, [1, 2, 3, 4], 10_000)
    server.stop()
    server = place.serve_tidied(*FLAGS, *limits("overrides: {lab: {retention_size: 28kB}}"))
    assert (days_of(server, "lab"), days_of(server, "shop")) == ([1, 2], [1, 2, 3, 4])
    assert len(place.aside("evicted")) == 2
    server.stop()
    assert "brought back 2 blocks" in place.admin("undelete").stdout
    assert days_of(place.serve_tidied(*FLAGS), "lab") == [1, 2, 3, 4]


@only_directory
def test_a_larger_size_brings_back_the_newest_blocks_that_fit(place, limits):
    whole = "defaults: {retention_size: 15kB}\noverrides: {shop: {retention_size: 40kB}}\n"
    server = place.serve(*FLAGS)
    push(server, "shop", [1, 2, 3, 4], 10_000)
    server.stop()
    place.serve_tidied(*FLAGS, *limits(whole.partition("overrides")[0])).stop()  # it is cut off
    assert len(place.aside("evicted")) == 3
    assert days_of(place.serve_tidied(*FLAGS, *limits(whole)), "shop") == [1, 2, 3]
    assert len(place.aside("evicted")) == 1


@only_directory
def test_a_block_that_only_its_tenant_keeps_is_missed(place, limits):
    fill(place, *limits(LONG))
    place.serve_tidied(*FLAGS).stop()
    place.remove(place.live()[0])
    place.remove("manifest")
    assert "is missing, and its day lacks rows" in place.admin("rebuild", status=1).stderr
    place.admin("rebuild", "--drop-damaged", status=None)
    place.serve_tidied(*FLAGS).stop()
    assert len(place.aside("missing")) == 1


@only_directory
def test_a_flag_that_a_forgotten_file_overrules_is_told_of(place, limits):
    warning, longer = "the store keeps less than --retention", ("--retention", "90d")
    place.serve(*FLAGS, *limits("defaults: {retention: 7d}")).stop()
    for flags, is_told in (longer, True), ((*longer, *limits("{}")), False), (longer, False):
        server = place.serve_tidied(*FLAGS, *flags)
        server.stop()
        assert (warning in server.log) == is_told
    assert not place.manifest().terms


@only_s3
def test_pods_without_the_file_follow_a_writer_that_has_it(place, limits):
    writer = place.serve(*FLAGS, "--role", "writer", *limits(LONG))
    querier = place.serve(*FLAGS, "--role", "querier")
    place.serve(*FLAGS, "--role", "compactor")
    push(writer, "long", [90])
    assert failure(lambda: push(writer, "short", [20])).code == "invalid_argument"
    wait_for(place.live, "a block")
    wait_for(lambda: not failure(lambda: days_of(querier, "long")), "the querier")
    assert days_of(querier, "long") == [90] and not place.manifest().asides


@only_directory
@pytest.mark.parametrize("history,flood_day", [(30_000, 0), (170_000, 0), (30_000, 2)])
def test_a_flood_evicts_only_its_own_tenant(place, history, flood_day):
    server = place.serve(*FLAGS, "--retention-size", "1MiB")
    push(server, "quiet", [10, 11, 12, 13], history)
    for seed in range(12):
        moment = now_ms() - flood_day * DAY_MS
        server.tenant("loud").push(bulk(150_000, 100 + seed), time_ms=moment)
        if seed % 4 == 3:
            wait_for(lambda: not place.manifest().logs, "sealing")
    wait_for(lambda: server.metric("fornax_store_block_bytes") <= 2**20, "room")
    assert days_of(server, "quiet") == [10, 11, 12, 13]
    if history > 100_000:
        wait_for(lambda: "a tenant floods" in server.log, "the warning")


@only_directory
def test_a_new_tenant_that_sends_what_the_other_does_is_no_flood(place):
    server = place.serve(*FLAGS)
    push(server, "old", range(6), 150_000)
    push(server, "new", [0], 200_000)
    server.stop()
    server = place.serve_tidied(*FLAGS, "--retention-size", "1MiB")
    assert (days_of(server, "old"), days_of(server, "new")) == ([0, 1, 2, 3, 4], [0])


@only_directory
def test_the_trash_of_the_largest_tenant_goes_first(place):
    server = place.serve(*FLAGS)
    push(server, "quiet", [20], 100_000)
    push(server, "loud", [1, 10, 11, 12], 300_000)
    server.stop()
    place.serve_tidied(*FLAGS, "--retention", "5d", "--retention-size", "1MiB").stop()
    place.admin("undelete")
    server = place.serve(*FLAGS)
    assert (days_of(server, "quiet"), days_of(server, "loud")) == ([20], [1, 10, 11])
