"""A log that has lost its end, or a part, gives data_loss and never a short answer."""

import os

import pytest

from cluster_support import frozen
from harness import wait_for
from places import BRISK, is_lost, only_directory, only_s3

GROUPS = 6
HEADER = 56  # bytes of a record, and all of a count or an end
# Of its objects in S3.
REMOVALS = {"first": slice(0, 1), "middle": slice(3, 4), "last": slice(5, 6)}
REMOVALS |= {"half": slice(3, 6), "all": slice(0, 6)}


def groups_counted(place):
    counts = b"".join(place.backup("counts/").values())
    return int.from_bytes(counts[-HEADER:][16:20], "little")


def write_a_log(place, ledger, writer):
    """Profile n is its group n. Gives its objects."""
    while len(ledger.stored) < GROUPS:
        ledger.push(writer)
    wait_for(lambda: groups_counted(place) == GROUPS, "the count")
    writer.kill()
    return place.keys("logs/")


def check_loss_and_cure(place, ledger, sound, kept):
    """Only the first `kept` profiles can be read, until the sound objects are put back."""
    name = place.manifest().logs[0].hex()
    server = place.serve()
    assert is_lost(lambda: ledger.read(server))
    server.stop()
    assert name in place.admin("verify", status=1).stderr
    assert name in place.admin("compact", status=1).stderr

    place.admin("verify", "--drop-damaged")
    everything = set(ledger.stored)
    ledger.forget(range(kept + 1, GROUPS + 1))
    place.check(ledger)

    place.restore(sound)
    place.admin("undelete")
    ledger.stored = everything
    place.check(ledger)


@only_directory
@pytest.mark.parametrize("cut", ["emptied", "halved", "in_a_group", "in_the_last", "removed"])
def test_a_file_that_was_cut(place, ledger, cut):
    server, ends = place.serve(), [0]
    for _ in range(GROUPS):
        ledger.push(server)
        (key,) = place.keys("logs/")
        ends.append(len(place.read(key)))
    server.kill()
    sound = place.backup(key)
    kept, more = {"halved": (3, 0), "in_a_group": (3, 60), "in_the_last": (5, 60)}.get(cut, (0, 0))
    place.remove(key) if cut == "removed" else place.write(key, sound[key][: ends[kept] + more])
    check_loss_and_cure(place, ledger, sound, kept)


@only_directory
@pytest.mark.parametrize("cut", ["emptied", "removed"])
def test_a_file_that_is_cut_under_its_writer_loses_nothing(place, ledger, cut):
    server = place.serve()
    for _ in range(GROUPS):
        ledger.push(server)
    (key,) = place.keys("logs/")
    place.remove(key) if cut == "removed" else os.truncate(place.path / key, 0)
    ledger.push(server)
    ledger.check(server)
    wait_for(place.live, "the head to be sealed")
    server.kill()
    place.check(ledger)


@only_s3
@pytest.mark.parametrize("which", REMOVALS)
def test_objects_that_were_removed(place, ledger, which):
    keys = write_a_log(place, ledger, place.serve("--role", "writer"))
    sound = place.backup("logs/")
    for key in keys[REMOVALS[which]]:
        place.remove(key)
    querier = place.serve("--role", "querier")
    assert is_lost(lambda: ledger.read(querier))
    querier.stop()
    check_loss_and_cure(place, ledger, sound, REMOVALS[which].start)


@only_s3
def test_an_object_that_was_emptied_or_halved(place, ledger):
    keys = write_a_log(place, ledger, place.serve("--role", "writer"))
    for key in (keys[0], keys[-1]):
        sound = place.read(key)
        for size in (0, HEADER, len(sound) // 2):
            place.write(key, sound[:size])
            querier = place.serve("--role", "querier")
            assert is_lost(lambda querier=querier: ledger.read(querier))
            querier.stop()
        place.write(key, sound)


@only_s3
@pytest.mark.parametrize("which", ["middle", "last"])
def test_a_running_querier_notices_an_object_that_it_never_saw(place, ledger, which):
    writer, querier = place.serve("--role", "writer"), place.serve("--role", "querier")
    ledger.push(writer)
    wait_for(lambda: ledger.read(querier), "the first profile")
    with frozen(querier):
        (key,) = write_a_log(place, ledger, writer)[REMOVALS[which]]
        sound = place.backup(key)
        place.remove(key)
    wait_for(lambda: is_lost(lambda: ledger.read(querier)), "the querier to notice")
    place.restore(sound)
    wait_for(lambda: not is_lost(lambda: ledger.read(querier)), "the querier to recover")
    ledger.check(querier)


@only_s3
@pytest.mark.parametrize("which", ["last", "all"])
def test_a_compactor_does_not_seal_a_short_log_as_if_it_were_whole(place, ledger, which):
    keys = write_a_log(place, ledger, place.serve("--role", "writer"))
    sound = place.backup("logs/")
    for key in keys[REMOVALS[which]]:
        place.remove(key)
    compactor = place.serve("--role", "compactor", *BRISK)
    wait_for(lambda: compactor.metric("fornax_store_chore_failures_total"), "its attempt")
    assert not place.live()
    place.restore(sound)
    wait_for(place.live, "the log to be sealed")
    place.check(ledger)
