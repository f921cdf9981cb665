"""Steady pushes and queries, for a test that disturbs a cluster meanwhile."""

import contextlib
import http.client
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Client, RpcError, build_pprof, now_ms, wait_for


class Impatient(Client):
    def request(self, *args, **options):
        return super().request(*args, **{**options, "timeout": 1.5})


class Load:
    """Pushes until each profile is acknowledged, and holds every answer against what was.

    Any call may find its pod gone or unavailable. Those to a pod in `outdated` may be refused too.
    """

    def __init__(self, writers, queriers, outdated=()):
        self.acknowledged = {}  # when, by the profile's one stack
        self.answers = [0] * len(queriers)
        self.failures = 0
        self._writers = [Impatient(pod.url) for pod in writers]
        self._outdated = {pod.url for pod in outdated}
        self._sent = set()
        self._numbers = itertools.count()
        self._ending = threading.Event()
        self._pool = ThreadPoolExecutor(16)
        self._tasks = [self._pool.submit(self._push) for _ in range(4)]
        self._tasks += [self._pool.submit(self._query, *each) for each in enumerate(queriers)]

    @contextlib.contextmanager
    def may_fail(self, pod):
        codes = ["unavailable", *(["failed_precondition"] if pod.url in self._outdated else [])]
        try:
            yield
        except (OSError, http.client.HTTPException, RpcError) as error:
            assert not isinstance(error, RpcError) or error.code in codes, error
            self.failures += 1

    def _push(self):
        while not self._ending.is_set():
            number = next(self._numbers)
            name = f"p{number}"
            profile = build_pprof({name: 1}, time_ms=now_ms())
            self._sent.add(name)
            deadline = time.monotonic() + 60
            for tries in itertools.count(number):
                assert time.monotonic() < deadline, "a push fails for ever"
                writer = self._writers[tries % len(self._writers)]
                with self.may_fail(writer):
                    writer.push(profile, f"s{number % 3}")
                    self.acknowledged[name] = time.monotonic()
                    break
                time.sleep(0.1)

    def _query(self, place, pod):
        client = Client(pod.url)
        while not self._ending.wait(0.25):
            began = time.monotonic()
            due = {name for name, when in self.acknowledged.copy().items() if when < began - 1}
            with self.may_fail(client):
                stacks = client.stacks()
                assert not due - stacks.keys(), "profiles are missing"
                assert stacks.keys() <= self._sent, "a profile was never sent"
                assert set(stacks.values()) <= {1}, "a profile counts twice"
                self.answers[place] += 1

    def wait_for_progress(self, places=None):
        """Until more pushes are acknowledged, and all queriers, or those in `places`, answer."""
        pushes, answers = len(self.acknowledged), list(self.answers)
        places = range(len(answers)) if places is None else places

        def went_on():
            for task in self._tasks:
                assert not task.done(), task.result()
            return len(self.acknowledged) > pushes + 4 and all(
                self.answers[place] > answers[place] for place in places
            )

        wait_for(went_on, "pushes and queries to succeed")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ending.set()
        for task in self._tasks:
            task.result()
        self._pool.shutdown()
