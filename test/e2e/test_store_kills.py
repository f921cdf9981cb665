"""kill -9 loses and doubles nothing. STORE_KILL_ROUNDS and STORE_KILL_SEED make a longer run."""

import contextlib
import ctypes
import os
import random
import select
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import FORNAX, Server, run
from harness.program import environment
from store_reader import Manifest
from store_support import HOUR_MS, PODS, Ledger, objects, setting

BUSY = ["--head-age", "20ms", "--settle-time", "1ms"]


@contextlib.contextmanager
def watching(*folders):
    """Gives a function that waits for some changes to files. A timer would mostly miss the work."""
    modified, renamed, created, deleted = 0x2, 0x80, 0x100, 0x200
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_CLOEXEC)
    assert events >= 0
    for folder in folders:
        mask = modified | renamed | created | deleted
        assert libc.inotify_add_watch(events, bytes(folder), mask) >= 0

    def wait(count, process):
        deadline = time.monotonic() + 60
        while count and process.poll() is None:
            assert time.monotonic() < deadline, "the files do not change"
            if select.select([events], [], [], 0.02)[0]:
                os.read(events, 64)  # a header and one of our names
                count -= 1

    try:
        yield wait
    finally:
        os.close(events)


class Rounds:
    """Each round starts and ends with the server running."""

    def __init__(self, directory, seed):
        self.random = random.Random(seed)
        self.server = Server(directory)
        self.ledger = Ledger()
        self.seen = Counter()

    def kill_while_pushing(self, folders, most_changes):
        data = self.server.data
        with ThreadPoolExecutor(2) as threads, watching(*(data / f for f in folders)) as wait:
            pushers = [
                threads.submit(self.ledger.push_while, self.server, lambda: True) for _ in "ab"
            ]
            try:
                wait(self.random.randint(1, most_changes), self.server.process)
            finally:
                self.server.kill()
            for pusher in pushers:
                pusher.result()

    def kill_admin(self, *args):
        """Gives it a log and some small blocks to work on."""
        for _ in range(4):
            self.ledger.push(self.server)
        self.server.restart()
        self.ledger.push(self.server)
        self.server.kill()
        data = self.server.data
        with watching(data, data / "blocks", data / "logs") as wait:
            command = [FORNAX, "admin", *map(str, args), "--data", data]
            with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as admin:
                wait(self.random.randint(1, 24), admin)
                admin.kill()
        assert admin.returncode in (0, -9)
        self.seen["admin cut short"] += admin.returncode != 0

    def recover(self):
        self.seen["unfinished files"] += any(self.server.data.glob("unfinished*"))
        self.seen["pushes in doubt"] += len(self.ledger.in_doubt)
        self.server.args = []
        self.server.start()
        for n in sorted(self.ledger.in_doubt)[::2]:  # as a client would
            self.ledger.send(self.server, n)

    def pushing(self):
        self.kill_while_pushing(["logs"], 20)
        self.recover()

    def sealing_and_compacting(self):
        self.server.args = BUSY
        self.server.restart()
        self.kill_while_pushing([".", "blocks"], 60)
        self.recover()

    def compacting(self):
        self.kill_admin("compact")
        self.recover()

    def deleting(self):
        pod = self.random.randrange(PODS)
        start = self.ledger.midnight + self.random.randrange(HOUR_MS)
        end = start + HOUR_MS // 2
        self.kill_admin("delete", f'{{pod="{pod}"}}', "--from", start, "--until", end)
        self.recover()
        times = self.ledger.times
        doomed = {n for n in self.ledger.stored if n % PODS == pod and start <= times[n] <= end}
        if doomed and not doomed & self.ledger.read(self.server):  # else all of them must be there
            self.ledger.forget(doomed)
            self.seen["deletions that took effect"] += 1


def test_what_was_acknowledged_is_there_exactly_once(tmp_path):
    rounds = Rounds(tmp_path, setting("STORE_KILL_SEED", 1))
    kinds = [rounds.pushing, rounds.sealing_and_compacting, rounds.compacting, rounds.deleting]
    with rounds.server as server:
        rounds.ledger.push(server)
        server.restart()
        for number in range(setting("STORE_KILL_ROUNDS", 8)):
            kinds[number % len(kinds)]()
            rounds.ledger.check(server)
    asides = Manifest((server.data / "manifest").read_bytes()).asides
    blocks = len(objects(server.data, "blocks")) - sum(not aside.is_log for aside in asides)
    verdict = run("admin", "verify", "--data", server.data).stdout
    assert verdict.startswith(f"{blocks} block") and verdict.endswith("0 logs checked: all sound\n")
    assert len(objects(server.data, "logs")) == sum(aside.is_log for aside in asides)
    assert not any(server.data.glob("unfinished*"))
    run("admin", "undelete", "--data", server.data)  # what the kills left changes no answer
    with server:
        rounds.ledger.check(server)
    print(len(rounds.ledger.times), "profiles;", dict(rounds.seen))
