"""The data directory under the real program: damage, and `fornax admin`."""

import os
import pty
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import FORNAX, RpcError, run, wait_for
from harness.program import environment
from store_reader import Store, checksum
from store_support import HOUR_MS, PODS, flip_a_bit, objects, setting

SERVE = ["serve", "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]


@pytest.fixture
def stopped(server, ledger):
    """With a block for each of three days, and on the last a log of three groups too."""
    for days_before in (2, 1, 0) * 4:
        ledger.push(server, days_before)
    server.restart()
    for _ in range(3):
        ledger.push(server)
    server.kill()
    return server


def admin(server, *args, **options):
    return run("admin", *args, "--data", server.data, **options)


def oldest_block(server):
    return server.data / admin(server, "inspect").stdout.splitlines()[1].split()[0]


def fails_naming(path, read):
    with pytest.raises(RpcError) as caught:
        read()
    assert caught.value.code == "data_loss" and path.name in caught.value.message


def test_a_torn_tail_is_dropped_and_reported(stopped, ledger):
    (log,) = objects(stopped.data, "logs")
    os.truncate(log, log.stat().st_size - 70)  # the last mark, and the end of its group
    (count,) = objects(stopped.data, "counts")
    os.truncate(count, count.stat().st_size - 56)  # which a crash in that write never got to
    ledger.forget([max(ledger.stored)])
    ledger.check(stopped.start())
    assert re.search(f"dropped the torn tail.*{log.name}", stopped.log)
    assert stopped.metric("fornax_store_log_torn_tails_total") == 1


def test_a_flipped_bit_in_a_block_fails_the_queries_that_need_it(stopped, ledger):
    block = oldest_block(stopped)
    flip_a_bit(block, 3)
    assert block.name in admin(stopped, "verify", status=1).stderr
    stopped.start()
    fails_naming(block, lambda: ledger.read(stopped))
    sound = ledger.read(stopped, 0) | ledger.read(stopped, 1)
    assert len(sound) == 11
    stopped.stop()

    assert "1 damaged, and dropped" in admin(stopped, "verify", "--drop-damaged").stdout
    assert block.exists() and ledger.read(stopped.start()) == sound


def test_a_flipped_bit_in_a_log_is_not_taken_for_a_torn_tail(stopped, ledger):
    (log,) = objects(stopped.data, "logs")
    flip_a_bit(log, log.stat().st_size - 70)
    stopped.start()
    assert re.search(f"a log is damaged.*{log.name}", stopped.log)
    fails_naming(log, lambda: ledger.read(stopped))
    assert len(ledger.read(stopped, 1)) == 4
    ledger.forget([max(ledger.stored)])
    ledger.push(stopped)
    stopped.stop()

    assert log.name in admin(stopped, "verify", status=1).stderr
    admin(stopped, "verify", "--drop-damaged")
    ledger.check(stopped.start())


def test_a_second_process_on_the_directory_is_refused(server, ledger):
    ledger.push(server)
    for command in (SERVE, ["admin", "compact"]):
        error = run(*command, "--data", server.data, status=1).stderr
        assert f"{server.data}: it is in use by another fornax process" in error
    ledger.check(server)


def test_a_newer_a_damaged_or_a_missing_manifest_is_refused_and_nothing_is_touched(stopped):
    manifest = stopped.data / "manifest"
    sound = manifest.read_bytes()
    newer = sound[:8] + b"\3" + sound[9:-8]
    files = {path: path.read_bytes() for path in stopped.data.glob("*/*")}
    for content, message in [
        (newer + checksum(newer), "format version 3, and this fornax reads up to version 2"),
        (newer + sound[-8:], "manifest: it is damaged"),
        (None, "manifest is missing, though blocks/"),
    ]:
        manifest.write_bytes(content) if content else manifest.unlink()
        assert message in run(*SERVE, "--data", stopped.data, status=1).stderr
    assert {path: path.read_bytes() for path in stopped.data.glob("*/*")} == files


def test_inspect_and_compact(stopped, ledger):
    listing = admin(stopped, "inspect", "--services").stdout
    for block in objects(stopped.data, "blocks"):
        assert re.search(rf"blocks/{block.name} +\S+Z +\S+Z +4 +8 .* anonymous\n.* app\n", listing)
    assert "not yet sealed" in listing and re.search(r"^3 blocks .*; 1 log;", listing, re.M)
    done = admin(stopped, "compact")
    assert re.match(r"3 blocks .*; 0 logs;", done.stdout) and not done.stderr
    assert len(objects(stopped.data, "blocks")) == 3 and not objects(stopped.data, "logs")
    ledger.check(stopped.start())


def test_delete_leaves_no_trace_of_what_it_selects(stopped, ledger):
    start, end = ledger.midnight - 24 * HOUR_MS, ledger.midnight + 2 * HOUR_MS
    doomed = {n for n in ledger.stored if n % PODS == 2 and ledger.times[n] >= start}
    delete = ["delete", '{pod="2"}', "--from", start, "--until", end]
    assert admin(stopped, *delete, "--dry-run").stdout == f"would delete {len(doomed)} rows\n"
    assert admin(stopped, *delete, "--tenant", "other").stdout == "deleted 0 rows\n"
    block = oldest_block(stopped)
    left_by_a_crash = shutil.copy(block, block.with_stem("0" * 32))
    assert admin(stopped, *delete).stdout == f"deleted {len(doomed)} rows\n"

    ledger.forget(doomed)
    assert not left_by_a_crash.exists() and not objects(stopped.data, "logs")
    assert Store(stopped.data).names == {"main", "own", "shared", *(f"p{n}" for n in ledger.stored)}
    ledger.check(stopped.start())
    stopped.stop()
    admin(stopped, "delete", "{}", "--from", "0", "--until", "now")
    assert not objects(stopped.data, "blocks")


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("verify --data absent", 1, "there is no directory absent"),
        ("compact --data .", 1, "it is no fornax store"),
        ("delete {} --from now-1h", 2, "needs both --from and --until"),
        ("delete {} --from= --until now", 2, "needs both --from and --until"),
        ("delete {} --from now --until now-1h", 2, "--from is later than --until"),
        ("delete {} --from soon --until now", 2, "--from"),
        ("delete {pod --from 0 --until now", 2, "selector"),
        ("delete {} --from 0 --until now --tenant shop/files", 2, "is no tenant ID"),
        ("delete {} --from 0 --until now --tenant=", 2, "is no tenant ID"),
    ],
)
def test_admin_refuses_mistakes_and_creates_nothing(args, status, message, tmp_path):
    assert message in run("admin", *args.split(), status=status, cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())


def test_admin_shows_progress_on_a_terminal(stopped):
    for args, title in [
        (["verify"], "verifying"),
        (["compact"], "compacting"),
        (["delete", "{}", "--from", "0", "--until", "now"], "rewriting"),
    ]:
        try:
            screen, terminal = pty.openpty()
        except OSError as error:
            pytest.skip(f"there are no terminals here: {error}")
        command = [FORNAX, "admin", *args, "--data", stopped.data]
        subprocess.run(command, env=environment(), stderr=terminal, check=True, timeout=120)
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):  # which is how a terminal ends
            while True:
                shown += os.read(screen, 4096)
        os.close(screen)
        assert re.search(rf"{title}: .* of .*\(100(\.0*)?%\)\r\x1b\[K$", shown.decode())


def test_pushes_queries_and_compaction_at_once(serve, ledger):
    """For ThreadSanitizer above all. STORE_BUSY_PUSHES makes it longer."""
    busy = ["--head-age", "30ms", "--settle-time", "1ms", "--cache-size", "20KiB", "--threads", "3"]
    server = serve(*busy)
    done = threading.Event()

    def query():
        while not done.is_set():
            before = set(ledger.stored)
            assert before <= ledger.read(server)
            whole = {"start": ledger.midnight, "end": ledger.midnight + 2 * HOUR_MS}
            server.select("SelectSeries", step=600, groupBy=["pod"], **whole)
            server.select("SelectMergeProfile", '{pod="1"}', **whole)
            server.call("LabelValues", {"name": "pod", **whole})

    def push():
        for _ in range(setting("STORE_BUSY_PUSHES", 100)):
            ledger.send(server, ledger.push(server) // 2 + 1)  # and one again

    with ThreadPoolExecutor(5) as threads:
        queries = [threads.submit(query) for _ in range(2)]
        try:
            for pusher in [threads.submit(push) for _ in range(3)]:
                pusher.result()
            wait_for(
                lambda: server.metric("fornax_store_compaction_duration_seconds_count"), "a merge"
            )
        finally:
            done.set()
        for querying in queries:
            querying.result()
    ledger.check(server)
    assert not server.metric("fornax_store_chore_failures_total"), server.log
