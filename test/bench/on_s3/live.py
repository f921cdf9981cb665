"""A fleet that pushes in real time into one process on S3, and is queried during and after that."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from measure import count, cpu_time, goal, heading, note, ratio_goal, row, size
from on_s3 import questions
from on_s3.pods import Options, Store, peer_variables, s3_server
from on_s3.pushes import Fleet, Pushed, meanwhile, paced
from on_s3.questions import Answer, Question, ask, median, several
from on_s3.traffic import DELAY, Link, Traffic
from s3_support import Seaweed
from target import Peer, Target

PODS, INTERVAL = 5, 15
BEFORE_QUERIES = 120  # the most seconds of pushes that are queried while more come
LONGEST_IDLE, REPEATS = 60, 21
LIST_TIME, LIST_REQUESTS = 0.1, 5
COLD_RATIOS, REPEATED_RATIO = (1, 10, 3), 30  # in the order of graphs()
REQUEST_RATIO, CPU_RATIO, BYTES_A_PUSH = 2, 5, 15 << 10
LEVEL_MINUTES = 20


@dataclass
class Answers:
    """By the titles of their questions."""

    cold: dict[str, Answer] = field(default_factory=dict)
    repeated: dict[str, Answer] = field(default_factory=dict)


@dataclass
class Ingest:
    profiles: int
    cpu: float
    traffic: Traffic
    afterwards: Answers
    blocks: list[float] = field(default_factory=list)  # every INTERVAL seconds


def lists(pushed: Pushed) -> list[Question]:
    pods = questions.list_pods(pushed, PODS)
    return [questions.list_services(pushed), questions.list_types(pushed), pods]


def graphs(pushed: Pushed) -> list[Question]:
    kinds = (questions.one_service, questions.series_by_service, questions.whole_fleet)
    return [kind(pushed) for kind in kinds]


def block_bytes(traffic: Traffic) -> int:
    """Pyroscope calls its youngest blocks segments."""
    return traffic.only("blocks", "segments").read


def repeated(attempt: Callable[[], Answer]) -> Answer:
    """After one that fills the caches: the median time, and the most that was read of blocks."""
    if (first := attempt()).failure:
        return first
    answers = several(attempt, REPEATS)
    most = max((answer.traffic for answer in answers), key=block_bytes)
    return replace(median(answers), traffic=most)


class Live:
    """Each method has an empty store, so that no query is counted as ingest."""

    def __init__(self, scratch: Path, s3: Seaweed, options: Options):
        self.scratch, self.s3, self.options = scratch, s3, options
        self.fleet = Fleet(options.services, PODS, INTERVAL)
        self.idle = min(LONGEST_IDLE, options.live_seconds / 2)

    @contextlib.contextmanager
    def _pushing(self, url: str) -> Iterator[Pushed]:
        """What has been pushed, while later profiles keep coming."""
        span = self.fleet.from_now(min(self.options.live_seconds, BEFORE_QUERIES))
        with paced(url, self.fleet, span) as pushes:
            pushed = pushes.wait()
        with meanwhile([url], self.fleet, span.end):
            time.sleep(2)
            yield pushed

    def _ask_ours(self, store: Store, pushed: Pushed) -> Answers:
        answers = Answers()
        for question in lists(pushed) + graphs(pushed):
            answers.cold[question.title] = questions.cold(store, question)
        with contextlib.ExitStack() as running:
            pod = None
            for question in graphs(pushed):
                if (answer := answers.cold[question.title]).failure:
                    answers.repeated[question.title] = answer
                    continue
                pod = pod or running.enter_context(store.pod("querier"))
                server = Target(pod.url, timeout=store.patience)
                attempt = functools.partial(ask, server, pod.link, question)
                answers.repeated[question.title] = repeated(attempt)
        return answers

    def our_ingest(self) -> Ingest:
        store, blocks = Store(self.s3, self.options), []
        with store.pod("all") as pod:
            span = self.fleet.from_now(self.options.live_seconds)
            with paced(pod.url, self.fleet, span) as pushes:
                has_ended = False
                while not has_ended:
                    has_ended = pushes.ends_within(INTERVAL)
                    blocks.append(pod.metric("fornax_store_blocks"))
                pushed = pushes.wait()
            time.sleep(self.idle)
            cpu, traffic = pod.stop()
        return Ingest(pushed.profiles, cpu, traffic, self._ask_ours(store, pushed), blocks)

    def our_queries(self) -> Answers:
        store = Store(self.s3, self.options)
        with store.pod("all") as pod, self._pushing(pod.url) as pushed:
            return self._ask_ours(store, pushed)

    def _peer_variables(self, link: Link) -> dict[str, str]:
        return peer_variables(link, self.s3.new_bucket(), self.scratch)

    def _ask_peer(
        self, peer: Peer, link: Link, pushed: Pushed, before_cold: Callable[[], object]
    ) -> Answers:
        def attempt(question: Question, prepare: Callable[[], object] = lambda: None) -> Answer:
            prepare()
            answer = ask(Target(peer.url, timeout=self.options.patience), link, question)
            answer.traffic = answer.traffic.only("GET", "HEAD")  # the same process takes pushes
            return answer

        answers = Answers()
        for question in lists(pushed) + graphs(pushed):
            first = functools.partial(attempt, question, before_cold)
            answers.cold[question.title] = median(several(first))
        for question in graphs(pushed):
            answers.repeated[question.title] = repeated(functools.partial(attempt, question))
        return answers

    def their_ingest(self, peer: Peer) -> Ingest:
        with Link(self.s3.port) as link:
            restart = functools.partial(peer.restart, self._peer_variables(link))
            restart()
            before = cpu_time(peer.pid)
            span = self.fleet.from_now(self.options.live_seconds)
            with paced(peer.url, self.fleet, span) as pushes:
                pushed = pushes.wait()
            time.sleep(max(0, self.idle - 20))  # settling takes the rest
            peer.settle()
            cpu, traffic = cpu_time(peer.pid) - before, link.traffic()
            return Ingest(
                pushed.profiles, cpu, traffic, self._ask_peer(peer, link, pushed, restart)
            )

    def their_queries(self, peer: Peer) -> Answers:
        """Its one process takes the pushes, so it is not restarted for a cold query."""
        with Link(self.s3.port) as link:
            peer.restart(self._peer_variables(link))
            with self._pushing(peer.url) as pushed:
                return self._ask_peer(peer, link, pushed, lambda: None)


def print_blocks(blocks: list[float]) -> None:
    """They rise and fall with each merge, so the most of one stretch is held against another's."""
    step = 60 // INTERVAL
    minutes = [max(blocks[at : at + step]) for at in range(0, len(blocks), step)]
    note(f"the most live blocks in each minute: {' '.join(map(count, minutes))}")
    if len(minutes) < LEVEL_MINUTES:
        note(f"it takes --live-seconds {LEVEL_MINUTES * 60} to tell whether they level off")
        return
    late, early = max(minutes[LEVEL_MINUTES * 3 // 4 :]), max(minutes[: LEVEL_MINUTES * 3 // 4])
    remark = goal(f"to level off, at {early:.0f} and one more", late <= early + 1)
    row(f"most blocks after minute {LEVEL_MINUTES * 3 // 4}", late, show=count, remark=remark)


def print_ingest(ours: Ingest, theirs: Ingest | None) -> None:
    heading(f"live: ingest and merging of {ours.profiles:,} profiles")
    requests, cpu = (theirs.traffic.requests, theirs.cpu) if theirs else (None, None)
    remark = ratio_goal(REQUEST_RATIO, ours.traffic.requests, requests)
    row("requests", ours.traffic.requests, requests, count, remark)
    row("CPU time", ours.cpu, cpu, remark=ratio_goal(CPU_RATIO, ours.cpu, cpu))
    each = ours.traffic.written / ours.profiles
    beside = theirs.traffic.written / theirs.profiles if theirs else None
    row("written a push", each, beside, size, goal(size(BYTES_A_PUSH), each <= BYTES_A_PUSH))
    note(f"fornax: {ours.traffic}")
    if theirs:
        note(f"peer: {theirs.traffic}")
    print_blocks(ours.blocks)


def print_answers(when: str, ours: Answers, theirs: Answers | None) -> None:
    heading(f"live: cold queries {when}")
    ratios = dict(zip(ours.repeated, COLD_RATIOS, strict=True))
    for title, answer in ours.cold.items():
        beside = theirs.cold[title] if theirs else None
        if title in ratios:
            goals = [ratio_goal(ratios[title], answer.time, beside.time if beside else None)]
        else:
            is_few = not answer.failure and answer.traffic.requests <= LIST_REQUESTS
            goals = [goal(f"{LIST_TIME} s", answer.time <= LIST_TIME)]
            goals += [goal(str(LIST_REQUESTS), is_few)]
        questions.print_cold(title, answer, beside, *goals)

    heading(f"live: repeated queries {when}")
    for title, answer in ours.repeated.items():
        beside = theirs.repeated[title] if theirs else None
        taken = beside.time if beside else None
        row(title, answer.time, taken, remark=ratio_goal(REPEATED_RATIO, answer.time, taken))
        questions.note_failures(fornax=answer, peer=beside)
        read = block_bytes(answer.traffic)
        remark = f"{goal('0', not read)}; {answer.traffic}".removesuffix("; ")
        row(
            "  block bytes read",
            read,
            block_bytes(beside.traffic) if beside else None,
            size,
            remark,
        )


def live(scratch: Path, options: Options) -> None:
    peer = options.peer
    with s3_server(scratch) as s3:
        run = Live(scratch, s3, options)
        print(
            f"\nlive: {options.services} services of {PODS} pods push {run.fleet.rate} profiles "
            f"a second, and each request to S3 waits {DELAY}",
            flush=True,
        )
        ours, theirs = run.our_ingest(), run.their_ingest(peer) if peer else None
        print_ingest(ours, theirs)
        print_answers("after the pushes", ours.afterwards, theirs.afterwards if theirs else None)
        during = run.our_queries()
        print_answers("while pushes go on", during, run.their_queries(peer) if peer else None)
