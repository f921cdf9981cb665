"""A bad object of Pyroscope's fails the queries that need it, and a half-written one is skipped.

FLIPS=N makes the sweep of flipped bits that long.
"""

import json
import os
import random
from collections import Counter

import pytest

from harness import RpcError, wait_for
from pyroscope_profiles import ALWAYS, SPANS, V1_RECENT, cpu_stacks, pushes_of, time_of
from pyroscope_queries import reader, selecting, service_stacks
from pyroscope_support import Object, check_answers, contents, objects, unpack, write
from store_support import crc32c, flipped

FILES = {name: contents(name) for name in ("v2", "v1")}
FLIPS, SOUND = int(os.environ.get("FLIPS", 150)), "t00000"
PROBES = [
    ("SelectMergeStacktraces", selecting()),
    ("SelectMergeSpanProfile", selecting(spanSelector=SPANS[:2])),
    ("SelectSeries", selecting(step=15, groupBy=["pod"])),
]


def assert_names(key, attempt, *arguments, code="data_loss"):
    with pytest.raises(RpcError) as failure:
        attempt(*arguments)
    assert failure.value.code == code and key in failure.value.message, failure.value
    return failure.value.message


def with_trailer(content, old, new):
    """With a change of the same length in the trailer, and a sound checksum."""
    start = Object.of("", content).trailer
    assert old in content[start:-4] and len(old) == len(new)
    trailer = content[start:-4].replace(old, new, 1)
    return content[:start] + trailer + crc32c(trailer)


def compacted_block(bucket, tenant="team-a"):
    metas = bucket.glob(f"{tenant}/phlaredb/*/meta.json")
    return next(meta.parent for meta in metas if "parents" in meta.read_text())


def assert_the_rest_is_served(server, name, since):
    later = [push for push in pushes_of(name, "api") if push.time_ms >= since]
    stacks = server.tenant("team-a").stacks('{service_name="api"}', start=since, end=ALWAYS["end"])
    assert stacks == cpu_stacks(later)
    assert service_stacks(server, tenant="team-b") == cpu_stacks(pushes_of(name, "api", "team-b"))
    assert server.get("/ready").status == 200


@pytest.mark.parametrize("section", range(3), ids=["rows", "index", "symbols"])
def test_a_damaged_dataset_fails_only_its_queries(serve, tmp_path, section):
    (block,) = [found for found in objects(unpack("v2", tmp_path)) if found.level == 2]
    path, offsets = tmp_path / block.key, block.datasets["team-a", "api"]
    at = [offsets[1] - 1, offsets[1] + 20, offsets[2] + 3][section]
    path.write_bytes(flipped(path.read_bytes(), at, 4))
    server = reader(serve, tmp_path)
    assert_names(path.parent.name, service_stacks, server)
    assert service_stacks(server, "checkout") == cpu_stacks(pushes_of("v2", "checkout"))
    assert_the_rest_is_served(server, "v2", time_of(200))


def test_an_unknown_version_of_v2_is_refused_by_name(serve, tmp_path):
    block = next(found for found in objects(unpack("v2", tmp_path)) if found.tenant == "team-b")
    path = tmp_path / block.key
    path.write_bytes(with_trailer(path.read_bytes(), b"\x08\x01\x12", b"\x08\x07\x12"))
    server = reader(serve, tmp_path)
    asking = service_stacks, server, "api", "team-b"
    assert "version 7" in assert_names(path.parent.name, *asking, code="failed_precondition")
    assert service_stacks(server) == cpu_stacks(pushes_of("v2", "api"))


@pytest.mark.parametrize(
    "file", ["index.tsdb", "profiles.parquet", "symbols/index.symdb", "symbols/strings.parquet"]
)
@pytest.mark.parametrize("harm", ["cut", "lost"])
def test_a_damaged_block_of_v1_fails_only_its_queries(serve, tmp_path, file, harm):
    block = compacted_block(unpack("v1", tmp_path))
    if harm == "cut":
        (block / file).write_bytes((block / file).read_bytes()[:-30])
    else:
        (block / file).unlink()
    server = reader(serve, tmp_path)
    assert_names(block.name, service_stacks, server)
    assert_the_rest_is_served(server, "v1", V1_RECENT[0][0].time_ms)


@pytest.mark.parametrize("version", [1, 4])
def test_an_unknown_version_of_v1_is_refused_by_name(serve, tmp_path, version):
    block = compacted_block(unpack("v1", tmp_path))
    meta = json.loads((block / "meta.json").read_text())
    (block / "meta.json").write_text(json.dumps({**meta, "version": version}))
    server = reader(serve, tmp_path)
    message = assert_names(block.name, service_stacks, server, code="failed_precondition")
    assert f"version {version}" in message
    assert_the_rest_is_served(server, "v1", V1_RECENT[0][0].time_ms)


def test_other_files_are_passed_over(serve, tmp_path):
    ulid = "01JWMCKG00PMSE8ZGW48AA421F"
    for key in ("README", f"dlq/1/anonymous/{ulid}/meta.pb", "team-a/adhoc/cpu.pb", "blocks/x"):
        write(tmp_path, key, b"something else")
    check_answers(reader(serve, unpack("both", tmp_path)), "both")


def test_what_is_half_written_is_skipped_until_it_is_whole(serve, tmp_path):
    old, new = unpack("v1", tmp_path / "v1"), unpack("v2", tmp_path / "v2")
    _, late = [found for found in objects(new) if found.start_ms == time_of(50)]
    metas = [compacted_block(old, tenant) / "meta.json" for tenant in ("team-a", "team-b")]
    whole = {path: path.read_bytes() for path in [new / late.key, *metas]}
    for path, content in whole.items():
        path.write_bytes(content[: len(content) // 2])
    metas[1].unlink()

    v1, v2 = reader(serve, old), reader(serve, new)
    on_time = [push for push in pushes_of("v2", "api") if push.labels["pod"] != "api-9"]
    assert service_stacks(v2) == cpu_stacks(on_time)
    for tenant in ("team-a", "team-b"):
        recent = [p for pushes in V1_RECENT for p in pushes if p in pushes_of("v1", "api", tenant)]
        assert service_stacks(v1, tenant=tenant) == cpu_stacks(recent)

    for path, content in whole.items():
        path.write_bytes(content)
    wait_for(lambda: service_stacks(v2) == cpu_stacks(pushes_of("v2", "api")), "the segment")
    both = cpu_stacks(pushes_of("v1", "api") + pushes_of("v1", "api", "team-b"))
    wait_for(lambda: service_stacks(v1, tenant="team-a|team-b") == both, "the blocks")


def one_block(name, tenant):
    """The files of a block with several services, as if they were that tenant's."""
    files = FILES[name]
    if name == "v2":
        key = max(key for key in files if "/team-a/" in key)
        content = with_trailer(files[key], b"team-a", tenant.encode())
        return {key.replace("team-a", tenant): content}
    meta = min(key for key in files if key.endswith("/meta.json"))
    keys = [key for key in files if key.startswith(meta.removesuffix("meta.json"))]
    return {key.replace("team-a", tenant): files[key] for key in keys}


def checked_bytes(files):
    """All but a trailer, without which an object is half-written, and meta.json."""
    return [
        (key, Object.of(key, content).trailer if key.endswith(".bin") else len(content))
        for key, content in files.items()
        if not key.endswith(".json")
    ]


@pytest.mark.parametrize("name", ["v2", "v1"])
def test_a_flipped_bit_gives_the_right_answer_or_an_error(serve, tmp_path, name):
    """Each copy of the block has a tenant to itself, so that one server does for all."""
    chance, flips = random.Random(name), {}
    for tenant in (f"t{number:05}" for number in range(FLIPS + 1)):
        files = one_block(name, tenant)
        if tenant != SOUND:
            choices = checked_bytes(files)
            ((key, size),) = chance.choices(choices, [size for _, size in choices])
            flips[tenant] = key, chance.randrange(size), chance.randrange(8)
            files[key] = flipped(files[key], *flips[tenant][1:])
        for key, content in files.items():
            write(tmp_path, key, content)
    server, outcomes = reader(serve, tmp_path), Counter()
    for query in PROBES:
        expected = server.tenant(SOUND).call(*query)
        for tenant, flip in flips.items():
            try:
                assert server.tenant(tenant).call(*query) == expected, (flip, query)
                outcomes["right"] += 1
            except RpcError as error:
                assert error.code in ("data_loss", "failed_precondition"), (flip, error)
                assert f"/{tenant}/" in f"/{error.message.replace(' ', '/')}", (flip, error)
                outcomes["error"] += 1
    assert min(outcomes["right"], outcomes["error"]) > FLIPS // 10, outcomes
