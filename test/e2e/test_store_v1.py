"""Every release must open test/data/store-v1 whole. The answers come from a reader of its own."""

import hashlib
import shutil
import uuid
from collections import Counter, defaultdict

import pytest

from harness import DATA, read_pprof, run
from store_reader import Store

KEPT = DATA / "store-v1"
ALWAYS = {"start": 1, "end": 4 * 10**12}


@pytest.fixture(scope="module")
def kept():
    return Store(KEPT)


def test_it_has_not_been_changed(kept):
    files = sorted([KEPT / "manifest", *KEPT.glob("*/*")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    assert digest == "f71119f316b61c27ad44668fb21df8a2d8787880e4e41e7c9cc792391fb84ffa"
    assert (len(kept.blocks), len(kept.logs), len(kept.rows)) == (4, 1, 191)
    assert (kept.rollups, kept.retries) == (68, 2)


def added(counters):
    return sum(counters, Counter())


def by_name(stacks):
    return dict(added(Counter({";".join(f.name for f in k): v}) for k, v in stacks.items()))


def check_series(client, labels, rows):
    profile_type = labels["__profile_type__"]
    selector = "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
    query = {"query": profile_type + selector, "from": 1, "until": 4 * 10**9, "format": "pprof"}
    samples = read_pprof(client.get("/fornax/export", query).body).samples
    found = added(Counter({tuple(frames): values[0]}) for frames, values in samples)
    assert found == added(row.stacks for row in rows)

    def stacks(**more):
        return client.stacks(selector, profile_type, **ALWAYS, **more)

    last = rows[-1]
    assert stacks(profileIdSelector=[str(uuid.UUID(bytes=last.id))]) == by_name(last.stacks)
    for span, trace in {ids for row in rows for ids in row.spans}:
        expected = by_name(added(row.spans.get((span, trace), Counter()) for row in rows))
        assert stacks(spanSelector=[span]) == expected
        assert not trace or stacks(traceIdSelector=[trace]) == expected


def check_whole(server, kept):
    series, types = defaultdict(list), defaultdict(list)
    for row in kept.rows:
        series[row.tenant, tuple(row.labels.items())].append(row)
        types[row.tenant, row.labels["__profile_type__"]].append(row.stacks)
    for (tenant, labels), rows in series.items():
        check_series(server.tenant(tenant), dict(labels), rows)
    for (tenant, profile_type), stacks in types.items():
        assert server.tenant(tenant).stacks("{}", profile_type, **ALWAYS) == by_name(added(stacks))


def test_it_opens_whole_and_can_be_worked_on(kept, serve, tmp_path):
    data = shutil.copytree(KEPT, tmp_path / "data")
    assert (
        run("admin", "verify", "--data", data).stdout == "4 blocks and 1 log checked: all sound\n"
    )
    server = serve("--data", data, "--multi-tenant", "--retention", "0")
    check_whole(server, kept)

    server.tenant("one").push((KEPT / "retry.pb.gz").read_bytes(), "shop", {"pod": "a"})
    server.stop()
    assert run("admin", "compact", "--data", data).stdout.startswith("4 blocks")
    check_whole(server.start(), kept)
