"""Queriers on the bucket of a Pyroscope that takes pushes, compacts and deletes meanwhile."""

import contextlib
import itertools
import math
import random
import re
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote

from harness import Client, RpcError, now_ms
from harness.wire import fields
from measure import count, cpu_time, goal, heading, mebibytes, note, peak_memory, row, seconds
from on_s3.pods import MEMORY_LIMIT, Options, Pod, peer_variables, running_pod, s3_server
from on_s3.traffic import DELAY, Link, Traffic
from s3_support import Request, Seaweed
from target import MINUTE, Span, Target

TENANTS, SERVICES, INTERVAL = ("shop", "bank(eu)"), 6, 1.5
FRESH, LONGEST_WAIT, LONGEST_IDLE = 5, 60, 150  # seconds
LATEST = 50 * MINUTE  # Pyroscope refuses a profile that is an hour old
FAILURES = (OSError, HTTPException, RuntimeError, RpcError)


@dataclass
class Push:
    service: int
    pod: str
    time: int  # Unix milliseconds
    total: int = 0
    ended: float = math.inf  # by the monotonic clock
    is_acknowledged: bool = False

    @property
    def tenant(self) -> str:
        return TENANTS[self.service % len(TENANTS)]


class Agents:
    """No two profiles have the same labels and time, and none is sent twice."""

    def __init__(self, url: str):
        self.url, self.began = url, now_ms()
        self.pushes: list[Push] = []
        self._stopping = threading.Event()

    def push(self, push: Push) -> Push:
        chance = random.Random(f"{push.service} {push.pod} {push.time - self.began}")
        stacks = {
            f"main;f{chance.randrange(5)};g{chance.randrange(40)}": chance.randrange(1, 10**6)
            for _ in range(20)
        }
        push.total = sum(stacks.values())
        self.pushes.append(push)
        try:
            client = Client(self.url).tenant(push.tenant)
            client.push(stacks, f"app-{push.service}", {"pod": push.pod}, time_ms=push.time)
            push.is_acknowledged = True
        except FAILURES as error:
            note(f"a push of {push.total} to {push.tenant} failed: {error}")
        push.ended = time.monotonic()
        return push

    def _keep_pushing(self, service: int) -> None:
        pause = INTERVAL * service / SERVICES
        while not self._stopping.wait(pause):
            began = time.monotonic()
            pause = began + INTERVAL - self.push(Push(service, "steady", now_ms())).ended

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        threads = [threading.Thread(target=self._keep_pushing, args=(n,)) for n in range(SERVICES)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for thread in threads:
                thread.join()

    def closed(self) -> Span:
        """The longest range whose pushes all ended FRESH seconds ago or more."""
        recently, end = time.monotonic() - FRESH, now_ms() - FRESH * 1000
        recent = [push.time - 1 for push in self.pushes if push.ended > recently]
        return Span(self.began - LATEST, min([end, *recent]))

    def total(self, tenant: str, span: Span) -> int:
        own = (push for push in self.pushes if push.is_acknowledged and push.tenant == tenant)
        return sum(push.total for push in own if span.start <= push.time <= span.end)


def total_at(url: str, tenant: str, selector: str, span: Span) -> int | str:
    """Or why there is none."""
    server = Target(url, tenant, LONGEST_WAIT)
    try:
        return server.total(selector, span)
    except FAILURES as error:
        return repr(error)
    finally:
        server.reconnect()


@dataclass
class Watch:
    agents: Agents
    probes: Counter[str] = field(default_factory=Counter)  # by who was asked
    wrong: Counter[str] = field(default_factory=Counter)
    delays: dict[str, list[float]] = field(default_factory=dict)
    chance: random.Random = field(default_factory=lambda: random.Random(1))

    def probe(self, urls: dict[str, str]) -> None:
        span = self.agents.closed()
        for (who, url), tenant in itertools.product(urls.items(), TENANTS):
            found, expected = total_at(url, tenant, "{}", span), self.agents.total(tenant, span)
            self.probes[who] += 1
            if found != expected:
                self.wrong[who] += 1
                at = (span.end - self.agents.began) / 1000
                note(f"up to second {at:.1f}, {tenant} pushed {expected}; {who} has {found}")

    def time_a_push(self, who: str, url: str, is_late: bool) -> Push:
        """A late one falls inside the range of older blocks, or before all of them."""
        oldest = self.chance.choice([self.agents.began, 0, self.agents.began])
        now = now_ms()
        at = self.chance.randint(max(oldest, now - LATEST), now) if is_late else now
        pod = f"timed-{len(self.agents.pushes)}"
        push = self.agents.push(Push(self.chance.randrange(SERVICES), pod, at))
        if push.is_acknowledged:
            kind = f"{who}, late profiles" if is_late else who
            self.delays.setdefault(kind, []).append(self._delay(url, push))
        return push

    def _delay(self, url: str, push: Push) -> float:
        selector, span = f'{{pod="{push.pod}"}}', Span(push.time, push.time + 1)
        while (found := total_at(url, push.tenant, selector, span)) != push.total:
            if found:
                note(f"asked for a push of {push.total}, fornax has {found}")
            if found or time.monotonic() > push.ended + LONGEST_WAIT:
                return math.inf
            time.sleep(0.1)
        return time.monotonic() - push.ended

    def run(self, duration: int, busy: Pod, idle: Pod) -> None:
        """The idle querier's first query is by turns for a push just made, and a probe."""
        asked, wakes = time.monotonic(), itertools.cycle([True, False])
        deadline = asked + duration
        for number in itertools.count():
            is_woken = time.monotonic() - asked > min(LONGEST_IDLE, duration / 4)
            if is_woken and next(wakes):
                push = self.time_a_push("an idle querier", idle.url, is_late=False)
            else:
                push = self.time_a_push("a busy querier", busy.url, is_late=number % 3 == 2)
            # A little more, so that the pushes do not keep step with the querier's listings.
            time.sleep(max(0, push.ended + FRESH - time.monotonic()) + self.chance.random() / 2)
            urls = {"an idle querier": idle.url} if is_woken else {}
            self.probe(urls | {"a busy querier": busy.url, "the peer": self.agents.url})
            asked = time.monotonic() if is_woken else asked
            if time.monotonic() > deadline:
                return


def block_levels(s3: Seaweed, url: str) -> Counter[int]:
    """Of the compacted objects that are there now, from their trailers."""
    bucket, prefix = url.removeprefix("s3://").split("/")
    levels: Counter[int] = Counter()
    resume = ""
    while True:
        query = f"{resume}list-type=2&prefix={prefix}%2Fblocks%2F"
        page = s3.ask(Request("GET", f"/{bucket}?{query}")).body.decode()
        for key in re.findall("<Key>(.*?)</Key>", page):
            reply = s3.ask(Request("GET", quote(f"/{bucket}/{key}")))
            if reply.status == 200:  # or it has just been deleted
                size = int.from_bytes(reply.body[-8:-4], "big")
                levels[fields(reply.body[-8 - size : -8])[5][0]] += 1
        if not (token := re.search("<NextContinuationToken>([^<]+)<", page)):
            return levels
        resume = f"continuation-token={quote(token[1], safe='')}&"


def print_peer(agents: Agents, traffic: Traffic, levels: Counter[int]) -> None:
    heading("follow: what the peer did", "peer", "")
    failed = sum(not push.is_acknowledged for push in agents.pushes)
    row("pushes", len(agents.pushes), show=count, remark=f"{failed} failed")
    present = ", ".join(f"{n:,} of level {level}" for level, n in sorted(levels.items()))
    row("highest level", max(levels, default=0), show=count, remark=f"now {present}")
    for kind in ("segments", "blocks"):
        remark = f"of {traffic.asked['PUT', kind]:,} written"
        row(f"{kind} deleted", traffic.asked["DELETE", kind], show=count, remark=remark)
    if not traffic.only("DELETE").requests:
        note("MISSED: nothing was deleted, which takes more than 15 minutes")


def print_watch(watch: Watch) -> None:
    heading("follow: totals that differ from what was acknowledged", "differ", "")
    for who, probes in watch.probes.items():
        remark = f"of {probes:,}; {goal('0', not watch.wrong[who])}"
        row(who, watch.wrong[who], show=count, remark=remark)
    heading("follow: from a push's reply to the first answer that has it", "worst", "")
    for who, delays in watch.delays.items():
        remark = f"of {len(delays)}, median {seconds(statistics.median(delays))}"
        row(who, max(delays), remark=f"{remark}; {goal(f'{FRESH} s', max(delays) <= FRESH)}")


def print_querier(who: str, pod: Pod) -> None:
    heading(f"follow: {who}", theirs="")
    row("time until ready", pod.startup)
    row("CPU time", cpu_time(pod.process.pid))
    row("peak memory", peak_memory(pod.process.pid), show=mebibytes)
    _, traffic = pod.stop()
    writes = traffic.requests - traffic.only("GET", "HEAD").requests
    row("requests", traffic.requests, show=count, remark=str(traffic))
    row("writes among them", writes, show=count, remark=goal("0", not writes))


def querier(s3: Seaweed, url: str, patience: int) -> contextlib.AbstractContextManager[Pod]:
    flags = ["--pyroscope-bucket", url, "--role", "querier", "--multi-tenant"]
    return running_pod(s3, [*flags, "--memory-limit", MEMORY_LIMIT], patience)


def follow(scratch: Path, options: Options) -> None:
    peer = options.peer
    assert peer
    with s3_server(scratch) as s3, Link(s3.port) as link, contextlib.ExitStack() as running:
        print(
            f"\nfollow: for {options.follow_seconds} s, {SERVICES} services of {len(TENANTS)} "
            f"tenants push to the peer every {INTERVAL} s, and each request to S3 waits {DELAY}",
            flush=True,
        )
        url = s3.new_bucket()
        peer.restart(peer_variables(link, url, scratch) | {"PEER_MULTI_TENANT": "true"})
        busy, idle = (running.enter_context(querier(s3, url, options.patience)) for _ in range(2))
        watch = Watch(Agents(peer.url))
        with watch.agents.running():
            watch.run(options.follow_seconds, busy, idle)
            new = running.enter_context(querier(s3, url, options.patience))
            watch.probe({"a new querier": new.url})
        print_peer(watch.agents, link.traffic(), block_levels(s3, url))
        print_watch(watch)
        for who, pod in (("busy", busy), ("idle", idle), ("new", new)):
            print_querier(f"the {who} querier", pod)
