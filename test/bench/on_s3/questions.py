"""Queries whose answers are checked against the pushes, and what it costs to ask them."""

import http.client
import math
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import target
from harness import CPU
from harness.wire import fields
from measure import count, note, peak_memory, row, seconds, size
from on_s3.pods import MEMORY_LIMIT, NotReady, Store
from on_s3.pushes import Pushed, sources
from on_s3.traffic import Link, Traffic
from target import Call, Target

ROUNDS = 3


@dataclass
class Question:
    title: str
    call: Call
    is_right: Callable[[bytes], bool]


@dataclass
class Answer:
    time: float  # infinite after a failure
    traffic: Traffic = field(default_factory=Traffic)  # between the query and its answer
    failure: str = ""
    # Of a querier that was started for it:
    startup: float = math.inf
    startup_traffic: Traffic = field(default_factory=Traffic)
    peak: float = 0


def _service_of(series: bytes) -> str:
    labels = (fields(label) for label in fields(series)[1])
    return next(
        (str(label[2][0], "utf-8") for label in labels if label[1] == [b"service_name"]), ""
    )


def list_services(pushed: Pushed) -> Question:
    def is_right(reply: bytes) -> bool:
        return sorted(map(_service_of, fields(reply)[2])) == sorted(pushed.totals)

    return Question("list the services", target.services(pushed.span), is_right)


def list_types(pushed: Pushed) -> Question:
    def is_right(reply: bytes) -> bool:
        return [fields(found)[1][0].decode() for found in fields(reply)[1]] == [CPU]

    return Question("list the profile types", target.profile_types(pushed.span), is_right)


def list_pods(pushed: Pushed, pods: int) -> Question:
    first = {f"{service}-{pod}-0".encode() for service in pushed.totals for pod in range(pods)}
    call = target.label_values("pod", "{}", pushed.span)
    return Question("list one label's values", call, lambda reply: first <= set(fields(reply)[1]))


def one_service(pushed: Pushed) -> Question:
    """The first that draws from the last source, which is that of `hour` and `day`."""
    service, total = list(pushed.totals.items())[: len(sources())][-1]
    call = target.flame_graph(f'{{service_name="{service}"}}', pushed.span)
    return Question("one service's flame graph", call, lambda r: target.total_of(r) == total)


def series_by_service(pushed: Pushed) -> Question:
    def is_right(reply: bytes) -> bool:
        totals = {}
        for series in fields(reply)[1]:
            values = (value for point in fields(series)[2] for value in fields(point)[1])
            totals[_service_of(series)] = sum(struct.unpack("<d", value)[0] for value in values)
        return totals == pushed.totals

    call = target.series_by("service_name", "{}", pushed.span)
    return Question("series by service", call, is_right)


def whole_fleet(pushed: Pushed) -> Question:
    call, total = target.flame_graph("{}", pushed.span), sum(pushed.totals.values())
    return Question("the fleet's flame graph", call, lambda r: target.total_of(r) == total)


def ask(server: Target, link: Link, question: Question) -> Answer:
    """A refusal, a timeout and a wrong answer are results too."""
    before, began = link.traffic(), time.perf_counter()
    try:
        reply = server.ask(question.call)
    except (OSError, RuntimeError, http.client.HTTPException) as error:
        server.reconnect()
        failure = f"failed after {seconds(time.perf_counter() - began)}: {error}"
        return Answer(math.inf, link.traffic() - before, failure)
    answer = Answer(time.perf_counter() - began, link.traffic() - before)
    if not question.is_right(reply):
        answer.time, answer.failure = math.inf, "gave a WRONG answer"
    return answer


def several(attempt: Callable[[], Answer], most: int = ROUNDS) -> list[Answer]:
    """It stops at a failure, and once it has ROUNDS, after 15 seconds' worth."""
    answers: list[Answer] = []
    while len(answers) < ROUNDS or (len(answers) < most and sum(a.time for a in answers) < 15):
        answers.append(attempt())
        if answers[-1].failure:
            break
    return answers


def median(answers: list[Answer]) -> Answer:
    """The one with the median time, unless one failed."""
    by_time = sorted(answers, key=lambda answer: answer.time)
    return by_time[-1] if by_time[-1].failure else by_time[len(answers) // 2]


def first_answer(
    store: Store, question: Question, tenant: str = "", memory: str = MEMORY_LIMIT
) -> Answer:
    """Of a new querier, as soon as it is ready."""
    try:
        with store.pod("querier", memory) as pod:
            before = pod.link.traffic()
            answer = ask(Target(pod.url, tenant, store.patience), pod.link, question)
            answer.startup, answer.startup_traffic = pod.startup, before
            answer.peak = peak_memory(pod.process.pid) if pod.process.poll() is None else 0
            return answer
    except NotReady as error:
        return Answer(math.inf, failure=str(error))


def cold(store: Store, question: Question, tenant: str = "") -> Answer:
    return median(several(lambda: first_answer(store, question, tenant)))


def note_failures(**answers: Answer | None) -> None:
    for who, answer in answers.items():
        if answer and answer.failure:
            note(f"{who}: {answer.failure}")


def startup_of(answer: Answer) -> str:
    before = answer.startup_traffic
    return f"{before.requests:,} requests, {size(before.read)}"


def print_cold(
    title: str, ours: Answer, theirs: Answer | None, time_goal: str = "", request_goal: str = ""
) -> None:
    row(title, ours.time, theirs.time if theirs else None, remark=time_goal)
    note_failures(fornax=ours, peer=theirs)
    requests, read = (theirs.traffic.requests, theirs.traffic.read) if theirs else (None, None)
    row("  requests", ours.traffic.requests, requests, count, request_goal)
    row("  bytes read", ours.traffic.read, read, size, str(ours.traffic))
    row("  time to be ready, before it", ours.startup, remark=startup_of(ours))
