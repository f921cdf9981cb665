"""A manifest that is lost, damaged or older than its objects, and `fornax admin rebuild`."""

import subprocess
from pathlib import Path

import pytest

from harness import wait_for
from harness.program import environment
from places import BRISK, only_s3, push_days, released

ALWAYS = ("--from", "0", "--until", "now")
SWEEPING = (*BRISK, "--grace-period", "100ms")


def leave_a_log(place, ledger, days=(0, 1), **options):
    server = place.serve(**options)
    numbers = push_days(ledger, server, days)
    server.kill()
    return numbers


def lose(place, *keys):
    for key in keys:
        place.remove(key)


def check_nothing_starts(place):
    before = place.backup()
    assert "admin rebuild" in place.refusal()
    for command in ("verify", "compact", "undelete"):
        assert "admin rebuild" in place.admin(command, status=1).stderr
    assert place.backup() == before


def check_each_row_is_stored_once(place, ledger):
    place.check(ledger)
    place.admin("compact")
    assert sum(block.rows for block in place.manifest().blocks) == len(ledger.stored)


def wait_for_strays(place, ledger):
    server = place.serve(*SWEEPING)
    wait_for(lambda: ledger.read(server) == ledger.stored, "the sweep")
    server.stop()


def delete_a_pod(place, ledger):
    place.admin("delete", '{pod="2"}', *ALWAYS)
    ledger.forget([n for n in ledger.stored if n % 3 == 2])


def merge_and_keep_what_was_replaced(place, ledger):
    """As S3 does for a grace period, and a directory after a crash."""
    for _ in range(2):
        place.fill(ledger, [0, 1] * 3)
    replaced = place.backup("blocks/")
    leave_a_log(place, ledger)
    replaced |= place.backup("logs/") | place.backup("counts/")
    place.admin("compact")
    assert len(place.live()) == 2
    return replaced


@pytest.mark.parametrize("mishap", ["removed", "emptied", "flipped"])
def test_a_lost_manifest_is_rebuilt_with_its_policy_and_its_trash(place, ledger, mishap):
    expired = place.fill(ledger, [200], "--retention", "0")
    place.fill(ledger, [0, 1, 60])
    place.serve_tidied("--retention", "90d").stop()
    leave_a_log(place, ledger)
    {
        "removed": lambda: place.remove("manifest"),
        "emptied": lambda: place.write("manifest", b""),
        "flipped": lambda: place.flip_a_bit("manifest", 40),
    }[mishap]()
    check_nothing_starts(place)

    assert "retention: 90d" in place.admin("rebuild").stdout
    ledger.forget(expired)
    place.check(ledger)
    place.admin("undelete")
    ledger.stored |= expired
    place.check(ledger)


@pytest.mark.parametrize("lost", [["manifest"], ["manifest", "checkpoint"]], ids="+".join)
def test_replaced_blocks_and_sealed_logs_are_not_counted_twice(place, ledger, lost):
    replaced = merge_and_keep_what_was_replaced(place, ledger)
    leave_a_log(place, ledger)
    place.restore(replaced)
    lose(place, *lost)
    done = place.admin("rebuild")
    assert "listed 2 blocks and 2 logs" in done.stdout and "replaced by others" in done.stdout
    assert ("no checkpoint" in done.stderr) == ("checkpoint" in lost)
    check_each_row_is_stored_once(place, ledger)
    place.admin("undelete")
    check_each_row_is_stored_once(place, ledger)


@pytest.mark.parametrize("upgraded", [False, True], ids=["as_it_was", "partly_merged"])
def test_blocks_of_format_1_are_found_too(place, ledger, upgraded):
    for _ in range(2):
        place.fill(ledger, [0, 1, 80] * 2, "--retention", "0", program=released())
    server = place.serve("--retention", "0", program=released())
    push_days(ledger, server, [0, 2])
    server.kill()
    if upgraded:
        replaced = place.backup("blocks/")
        place.admin("compact")
        place.restore(replaced)
    lose(place, "manifest", "checkpoint")
    assert "retention: for ever" in place.admin("rebuild").stdout
    check_each_row_is_stored_once(place, ledger)


@pytest.mark.parametrize("mishap", ["lost", "older"])
def test_nothing_that_was_deleted_is_revived(place, ledger, mishap):
    replaced = merge_and_keep_what_was_replaced(place, ledger)
    replaced |= place.backup("blocks/")
    older = place.backup("manifest")
    delete_a_pod(place, ledger)
    place.fill(ledger, [0] * 3)  # one is of that pod again
    place.restore(replaced)
    place.remove("manifest") if mishap == "lost" else place.restore(older)
    check_nothing_starts(place)

    assert "from before a deletion" in place.admin("rebuild").stdout
    place.check(ledger)
    place.admin("undelete")
    lose(place, "manifest")
    place.admin("rebuild")
    check_each_row_is_stored_once(place, ledger)


def test_a_damaged_block_does_not_stand_in_for_those_it_replaced(place, ledger):
    place.restore(merge_and_keep_what_was_replaced(place, ledger))
    damaged = place.live()[0]
    place.flip_a_bit(damaged, 3)
    lose(place, "manifest")
    before = place.backup()
    error = place.admin("rebuild", status=1).stderr
    assert damaged in error and "--drop-damaged" in error and place.backup() == before

    place.admin("rebuild", "--drop-damaged")
    assert place.aside("damaged") == [Path(damaged).stem]
    check_each_row_is_stored_once(place, ledger)


def test_a_block_that_cannot_be_read_waits_in_quarantine_for_a_sound_copy(place, ledger):
    place.fill(ledger, [0])
    oldest = place.fill(ledger, [5, 5])
    sound = place.backup(damaged := place.live()[0])
    place.write(damaged, sound[damaged][:100])
    lose(place, "manifest", "checkpoint")
    assert damaged in place.admin("rebuild", status=1).stderr
    place.admin("rebuild", "--drop-damaged")
    ledger.forget(oldest)
    place.check(ledger)

    place.restore(sound)
    place.admin("undelete")
    ledger.stored |= oldest
    place.check(ledger)


@pytest.mark.parametrize("gone", ["blocks/", "logs/"])
def test_rebuilding_does_not_hide_a_loss(place, ledger, gone):
    place.fill(ledger, [0])
    server = place.serve()
    ledger.push(server, 1)
    wait_for(lambda: place.keys(f"counts/{place.manifest().logs[0].hex()}"), "the count")
    server.kill()
    name = (place.manifest().blocks[0].id if gone == "blocks/" else place.manifest().logs[0]).hex()
    lose(place, *place.keys(gone + name))
    place.admin("verify", status=1)
    said = place.admin("rebuild", status=None).stderr + place.admin("verify", status=None).stderr
    assert name in said


def test_rebuild_makes_no_store_of_a_mistyped_place(place):
    if not place.is_s3:
        place.path.mkdir()
    assert "no fornax store" in place.admin("rebuild", status=1).stderr
    assert not place.keys()


@only_s3
def test_pods_that_ran_on_take_up_the_rebuilt_manifest(place, ledger):
    place.fill(ledger, [0, 1])
    writer, querier = place.serve("--role", "writer"), place.serve("--role", "querier")
    ledger.push(writer)
    lose(place, "manifest")
    wait_for(lambda: querier.get("/ready").status == 503, "the querier to notice")
    place.admin("rebuild")
    wait_for(lambda: not ledger.refuses(writer), "the writer")
    writer.stop()
    wait_for(lambda: querier.get("/ready").status == 200, "the querier")
    wait_for(lambda: ledger.read(querier) >= ledger.stored, "all profiles")
    place.check(ledger)


def test_a_manifest_many_commits_back_is_noticed(place, ledger):
    place.fill(ledger, [0, 1])
    older = place.backup("manifest") | place.backup("checkpoint")
    for day in (1, 2):
        place.fill(ledger, [day])
    place.restore(older)
    check_nothing_starts(place)
    if place.is_s3:
        assert "admin rebuild" in place.refusal("--role", "querier")
    place.admin("rebuild")
    check_each_row_is_stored_once(place, ledger)


@pytest.mark.parametrize("commit", ["log", "seal", "merge", "delete", "policy"])
def test_a_manifest_one_commit_back_is_noticed(place, ledger, commit):
    place.fill(ledger, [0] * 3)
    if commit == "merge":
        place.fill(ledger, [0] * 3)
    if commit == "seal":
        leave_a_log(place, ledger, [5])
    older, generation = place.backup("manifest"), place.manifest().generation
    {
        "log": lambda: leave_a_log(place, ledger),
        "seal": lambda: place.admin("compact"),
        "merge": lambda: place.admin("compact"),
        "delete": lambda: delete_a_pod(place, ledger),
        "policy": lambda: place.serve_tidied("--retention", "0").stop(),
    }[commit]()
    manifest = place.manifest()
    assert manifest.generation == generation + 1
    place.end_grace()
    place.restore(older)
    check_nothing_starts(place)
    place.admin("rebuild")
    assert place.manifest().retention == manifest.retention
    check_each_row_is_stored_once(place, ledger)


@only_s3
def test_a_querier_notices_a_manifest_from_before_the_newest_log(place, ledger):
    place.fill(ledger, [0])
    older = place.backup("manifest")
    writer = place.serve()
    ledger.push(writer)
    wait_for(lambda: place.keys("counts/"), "the log's count")
    writer.kill()
    place.restore(older)
    assert "admin rebuild" in place.refusal("--role", "querier")


def test_a_damaged_checkpoint_is_found_and_replaced(place, ledger):
    place.fill(ledger, [0])
    place.serve_tidied().stop()
    place.flip_a_bit("checkpoint", 20)
    assert "checkpoint" in place.admin("verify", status=1).stderr
    place.admin("verify", "--drop-damaged")
    place.admin("verify")
    place.check(ledger)


def test_a_backup_copied_over_newer_files_is_noticed(place, ledger):
    place.fill(ledger, [0, 1])
    leave_a_log(place, ledger)
    backup = place.backup()
    place.fill(ledger, [0, 2])
    place.admin("compact")
    leave_a_log(place, ledger)
    place.restore(backup)
    check_nothing_starts(place)
    place.admin("rebuild")
    check_each_row_is_stored_once(place, ledger)


def test_a_backup_from_while_the_last_log_grew_loses_nothing(place, ledger):
    """The block of that log looks like one that a crash kept from being listed."""
    server = place.serve()
    ledger.push(server)
    wait_for(lambda: place.keys("checkpoint"), "the first upkeep")
    backup = place.backup()
    push_days(ledger, server, [0, 1])
    server.stop()
    place.restore(backup)
    wait_for_strays(place, ledger)
    check_each_row_is_stored_once(place, ledger)


def unlist_a_block_and_a_log(place, ledger, **options):
    """By a manifest too new for them to prove it wrong."""
    place.fill(ledger, [0], **options)
    kept = place.backup()
    place.fill(ledger, [5], **options)
    leave_a_log(place, ledger, [6], **options)
    strays = {key: content for key, content in place.backup().items() if key not in kept}
    lose(place, *strays)
    place.restore(kept)
    for _ in range(2):
        place.fill(ledger, [1], **options)
    place.restore({key: content for key, content in strays.items() if "/" in key})


def test_what_only_unlisted_objects_have_comes_back_by_itself(place, ledger):
    unlist_a_block_and_a_log(place, ledger)
    wait_for_strays(place, ledger)
    check_each_row_is_stored_once(place, ledger)


def test_unlisted_objects_of_format_1_wait_in_the_trash(place, ledger):
    unlist_a_block_and_a_log(place, ledger, program=released())
    server = place.serve(*SWEEPING)
    wait_for(lambda: len(place.aside("unlisted")) == 2, "the sweep")
    assert place.admin("inspect", on=server).stdout.count("(unlisted)") == 2
    assert "brought back 1 block and 1 log" in place.admin("undelete", on=server).stdout
    server.stop()
    check_each_row_is_stored_once(place, ledger)


def test_deleting_does_not_make_unlisted_objects_of_format_1_live(place, ledger):
    """They may hold what the first release deleted."""
    place.fill(ledger, [0] * 6, program=released())
    before = place.backup("blocks/")
    run_released = [released(), "admin", "delete", '{pod="2"}', *ALWAYS, *place.flags]
    subprocess.run(run_released, env=environment(place.env), check=True, capture_output=True)
    place.restore(before)
    place.admin("delete", '{pod="1"}', *ALWAYS)
    ledger.forget([n for n in ledger.stored if n % 3])
    place.serve_tidied().stop()
    place.check(ledger)


def test_deleting_for_one_tenant_leaves_the_unlisted_objects_of_others(place, ledger):
    unlist_a_block_and_a_log(place, ledger)
    assert "deleted 0 rows" in place.admin("delete", "{}", "--tenant", "other", *ALWAYS).stdout
    place.admin("undelete")
    place.check(ledger)
