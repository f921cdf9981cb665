"""`fornax admin import`, from buckets that Pyroscope wrote."""

import json
import re
import shutil
import signal
import socket
import subprocess
from collections import Counter

import pytest

from harness import FORNAX, now_ms, run, wait_for
from harness.program import SANITIZED, environment
from harness.wire import field
from places import BRISK, Bucket, Directory, bulk, only_s3
from pyroscope_profiles import END_MS, PUSHES, START_MS, STEP_MS, TENANTS
from pyroscope_support import (
    CORPUS,
    FIXTURES,
    check_answers,
    contents,
    objects,
    rows,
    unpack,
    write,
)
from s3_support import Proxy, variables
from store_support import crc32c, flip_a_bit

WHOLE = {"start": START_MS, "end": END_MS}


@pytest.fixture
def store(serve, tmp_path):
    return Directory(serve, tmp_path / "data")


@pytest.fixture
def bucket(tmp_path):
    return unpack("v2", tmp_path / "bucket")


def counts(done):
    """The rows that were written, that the store has, and that were selected."""
    found = re.search(r"imported (\d+) rows?; the store has (\d+) of the (\d+) ", done.stdout)
    assert found, done.stdout
    return tuple(map(int, found.groups()))


def imported(store, source, *flags):
    """How many rows a run wrote that ends with all of them in the store."""
    written, stored, selected = counts(store.admin("import", "--pyroscope-bucket", source, *flags))
    assert stored == selected
    return written


def total(server, tenant="team-a", selector="{}", **times):
    return sum(server.tenant(tenant).stacks(selector, **{**WHOLE, **times}).values())


def pushed_total(pushes):
    cpu = (push for push in pushes if push.name == "process_cpu")
    return sum(values[1] for push in cpu for _, values, _ in push.samples)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", FIXTURES + CORPUS)
def test_importing_twice_gives_pyroscopes_answers(name, store, tmp_path):
    source = unpack(name, tmp_path / "bucket")
    before = files(source)
    first = store.admin("import", "--pyroscope-bucket", source)
    written, stored, selected = counts(first)
    assert written == stored == selected > 0
    assert "importing: " in first.stderr and "retention: for ever" in first.stdout
    table = [line.split() for line in first.stdout.splitlines() if line.startswith("team-")]
    assert sum(int(line[2]) for line in table) == selected
    assert all(line[3] == "0" and line[4] == line[5] for line in table)
    blocks = store.live()
    assert imported(store, source) == 0
    assert store.live() == blocks and files(source) == before
    manifest = store.manifest()
    days = Counter((block.tenant, block.earliest // (86_400 * 10**9)) for block in manifest.blocks)
    assert not manifest.logs and set(days.values()) == {1}
    store.admin("verify")
    check_answers(store.serve("--multi-tenant"), name)


def test_a_tenant_a_selector_and_a_range_choose_the_rows(store, bucket):
    first, last = START_MS + 30 * STEP_MS, START_MS + 51 * STEP_MS  # across the midnight
    flags = ['{service_name="api",region="east"}', "--from", first, "--until", last]
    chosen = [
        push
        for push in PUSHES["v2"]
        if (push.tenant, push.service, push.labels.get("region")) == ("team-a", "api", "east")
        and first <= push.time_ms <= last
    ]
    assert imported(store, bucket, "--tenant", "team-a", *flags) == 2 * len(chosen)
    server = store.serve("--multi-tenant")
    assert [total(server, tenant) for tenant in TENANTS] == [pushed_total(chosen), 0]
    server.stop()
    assert imported(store, bucket, '{service_name="absent"}') == 0
    assert imported(store, bucket, "--tenant", "team-a", "--tenant", "team-b") > 0
    check_answers(store.serve("--multi-tenant"), "v2")


def only(bucket, folder, tmp_path):
    shutil.copytree(bucket / folder, tmp_path / folder / folder)
    return tmp_path / folder


def test_nothing_counts_twice_after_pyroscope_has_compacted(store, bucket, tmp_path):
    """The segments have a repeat that compaction dropped. It stays, and is told from loss."""
    assert imported(store, only(bucket, "segments", tmp_path)) > 0
    for source in (bucket, only(bucket, "blocks", tmp_path)):
        done = store.admin("import", "--pyroscope-bucket", source)
        assert counts(done)[0] == 0 and "other values in 2:" in done.stdout
    server = store.serve("--multi-tenant")
    for service in ("api", "checkout", "native", "retried"):
        sent = [p for p in PUSHES["v2"] if (p.tenant, p.service) == ("team-a", service)]
        assert total(server, selector=f'{{service_name="{service}"}}') == pushed_total(sent)


def test_a_later_run_adds_what_is_new(store, bucket, tmp_path):
    assert imported(store, only(bucket, "blocks", tmp_path)) > 0
    assert imported(store, bucket) > 0
    check_answers(store.serve("--multi-tenant"), "v2")


def test_what_agents_sent_to_both_is_not_imported(store, tmp_path):
    """`checkout` has sample labels, and so a label in the store that Pyroscope has not."""
    server = store.serve("--multi-tenant", "--retention", 0)
    for push in PUSHES["both"][::2]:
        push.send(server)
    server.stop()
    done = store.admin("import", "--pyroscope-bucket", unpack("both", tmp_path / "bucket"))
    written, stored, selected = counts(done)
    assert 0 < written < stored == selected
    check_answers(store.serve("--multi-tenant"), "both")


def profile_ids(server):
    request = {"step": 15, "exemplarType": "EXEMPLAR_TYPE_INDIVIDUAL", **WHOLE}
    answer = server.tenant("team-a").select("SelectSeries", '{service_name="native"}', **request)
    points = (point for series in answer["series"] for point in series["points"])
    return {exemplar["profileId"] for point in points for exemplar in point["exemplars"]}


def test_profiles_keep_their_ids(store, bucket):
    imported(store, bucket)
    ids = profile_ids(store.serve("--multi-tenant"))
    stored = b"".join(contents("v2").values())
    assert len(ids) > 10 and all(bytes.fromhex(id.replace("-", "")) in stored for id in ids)


def spread_over_shards(bucket, out, shards):
    """Each shard has the largest block, so Pyroscope counts its rows once for each."""
    block = max(objects(bucket), key=lambda one: (bucket / one.key).stat().st_size)
    content = (bucket / block.key).read_bytes()
    start = block.trailer
    for shard in range(1, shards + 1):
        meta = content[start:-8] + field(4, shard)
        meta += len(meta).to_bytes(4, "big")
        key = re.sub(r"/\d+/", f"/{shard}/", block.key, count=1)
        write(out, key, content[:start] + meta + crc32c(meta))
    return out


def test_repeats_with_one_id_all_count_within_the_least_memory(serve, store, bucket, tmp_path):
    """There are more rows than fit at once, in one service too."""
    once = Directory(serve, tmp_path / "once")
    count = imported(once, spread_over_shards(bucket, tmp_path / "one", 1))
    source = spread_over_shards(bucket, tmp_path / "many", 50)
    assert count * 50 > 25_000
    limit = [] if SANITIZED else ["--memory-limit", "64MiB"]
    assert imported(store, source, *limit) == 50 * count
    assert imported(store, source, "--memory-limit", "64MiB") == 0
    assert total(store.serve("--multi-tenant")) == 50 * total(once.serve("--multi-tenant")) > 0


def test_it_says_what_retention_expires_and_how_to_keep_it(store, bucket):
    store.serve("--retention", "1h").stop()
    assert END_MS < now_ms() - 3_600_000
    done = store.admin("import", "--pyroscope-bucket", bucket)
    written, stored, selected = counts(done)
    assert written == stored == selected and f"older than the retention: {written}," in done.stdout
    advice = re.search(r"expires what is older .* (--retention \d+d)", done.stderr)
    assert advice, done.stderr
    store.serve_tidied().stop()
    assert not store.live() and store.aside("expired")
    done = store.admin("import", "--pyroscope-bucket", bucket, *advice[1].split())
    assert counts(done) == (0, selected, selected) and "expires" not in done.stderr
    check_answers(store.serve_tidied("--multi-tenant"), "v2")


def test_it_goes_by_each_tenants_retention(store, bucket, tmp_path):
    limits = tmp_path / "limits.yaml"
    limits.write_text("overrides: {team-a: {retention: 1h}, team-b: {retention: 0}}")
    store.serve("--retention", "2h", "--limits-file", limits).stop()
    notes = store.admin("import", "--pyroscope-bucket", bucket).stderr
    assert notes.count("expires") == 1 and 'the retention of tenant "team-a" expires' in notes


def test_it_says_if_the_store_outgrows_its_size(store, bucket):
    server = store.serve("--retention", 0, "--retention-size", "1MiB")
    server.push(bulk(1_200_000))
    server.stop()
    assert "--retention-size" in store.admin("import", "--pyroscope-bucket", bucket).stderr


INDEX = b"\xba\xaa\xd7\x00"


@pytest.mark.parametrize(
    ("mark", "distance"),
    [(INDEX, -5), (INDEX, 60), (b"sym1", 60)],
    ids=["rows", "index", "symbols"],
)
def test_a_damaged_object_is_named_and_the_rest_is_imported(mark, distance, store, bucket):
    block = next(one for one in objects(bucket) if one.level == 2 and one.tenant == "team-a")
    sound = (bucket / block.key).read_bytes()
    flip_a_bit(bucket / block.key, sound.index(mark) + distance)
    done = store.admin("import", "--pyroscope-bucket", bucket, status=1)
    assert done.stderr.count(block.key) == 1 and "not complete" in done.stderr
    server = store.serve("--multi-tenant")
    spared = [row for row in rows("v2") if row.tenant == "team-b" or "native" in row.selector]
    for row in spared:
        row.check(server)
    server.stop()
    write(bucket, block.key, sound)
    assert imported(store, bucket) > 0
    check_answers(store.serve("--multi-tenant"), "v2")


def start_of_block(path):
    return json.loads(path.with_name("meta.json").read_text())["minTime"]


def test_a_damaged_replica_of_v1_is_named_and_the_others_serve(store, tmp_path):
    source = unpack("v1", tmp_path / "bucket")
    index = max(source.glob("team-a/phlaredb/*/index.tsdb"), key=start_of_block)
    flip_a_bit(index, 60)
    done = store.admin("import", "--pyroscope-bucket", source, status=1)
    assert str(index) in done.stderr
    check_answers(store.serve("--multi-tenant"), "v1")


def test_a_half_written_object_is_reported(store, bucket):
    key = "segments/1/anonymous/01ARZ3NDEKTSV4RRFFQ69G5FAV"
    write(bucket, f"{key}/block.bin", (bucket / objects(bucket)[0].key).read_bytes()[:500])
    assert f"{key} is half-written" in store.admin("import", "--pyroscope-bucket", bucket).stderr


def test_mistakes_are_refused_before_anything_is_written(bucket, tmp_path):
    (tmp_path / "link").symlink_to(bucket)
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    inside = ["bucket", "bucket/a/b", "link/a", "new/../bucket/a", "bucket/new/../../a", "."]
    cases = [(f"bucket --data {data}", 2, "overlaps") for data in inside] + [
        ("s3://old/profiles/ --bucket s3://old/profiles/new", 2, "overlaps"),
        ("bucket --from now --until now-1h", 2, "--from is later"),
        ("bucket {a", 2, "selector"),
        ("bucket --tenant team-c", 1, 'no tenant "team-c"'),
        ("absent", 1, "absent"),
        ("empty", 1, "none of Pyroscope's data"),
    ]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = variables(deaf.getsockname()[1])
        for words, status, cause in cases:
            args = ["admin", "import", "--pyroscope-bucket", *words.split()]
            assert cause in run(*args, cwd=tmp_path, status=status, env=env).stderr, words
    assert "--pyroscope-bucket" in run("admin", "import", cwd=tmp_path, status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before


@only_s3
def test_it_goes_on_after_a_kill_beside_a_running_server(place, serve, seaweed, ledger):
    source = Bucket(serve, seaweed)
    for key, content in contents("both").items():
        source.write(key, content)
    server = place.serve("--multi-tenant", "--retention", 0, *BRISK)
    with Proxy(seaweed) as proxy:
        proxy.inject("PUT .*/logs/", seaweed.send)
        proxy.inject("PUT .*/logs/", proxy.stall_reply, float("inf"))
        args = [FORNAX, "admin", "import", "--pyroscope-bucket", source.url, *place.flags]
        with subprocess.Popen(args, env=environment(proxy.env)) as process:
            try:
                wait_for(lambda: len(proxy.seen("PUT .*/logs/")) > 1, "a second write")
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
    ledger.push(server.tenant("own"))
    written, stored, selected = counts(place.admin("import", "--pyroscope-bucket", source.url))
    assert 0 < written < stored == selected
    ledger.push(server.tenant("own"))
    ledger.check(server.tenant("own"))
    check_answers(place.serve("--multi-tenant", "--role", "querier"), "both")
    assert source.keys() == sorted(contents("both"))


@only_s3
def test_it_follows_a_compaction_that_comes_in_the_middle(place, seaweed, store, bucket, tmp_path):
    """Pyroscope's bucket has been listed by the time that the store is first asked."""
    source = only(bucket, "segments", tmp_path)

    def compact(request):
        shutil.rmtree(source / "segments")
        shutil.copytree(bucket / "blocks", source / "blocks")
        return seaweed.send(request)

    with Proxy(seaweed) as proxy:
        proxy.inject("", compact)
        done = run("admin", "import", "--pyroscope-bucket", source, *place.flags, env=proxy.env)
    assert counts(done) == (imported(store, source),) * 3
