"""A small querier that starts beside busy writers, and is asked about yesterday."""

import contextlib
import time
from pathlib import Path

from measure import count, goal, heading, mebibytes, note, row
from on_s3 import questions
from on_s3.pods import Options, Store, s3_server
from on_s3.pushes import Fleet, Pushed, Pushes, meanwhile
from on_s3.traffic import DELAY, together
from target import DAY, MINUTE, Span, this_second

WRITERS = 8
# For each writer. Eight pushes a second keep its log growing as fast as it may, and so few services
# do not fill its head.
FLEET = Fleet(services=20, pods=2, interval=5)
MEMORY, READY_TIME = 256 << 20, 3


def push_yesterday(store: Store) -> Pushed:
    start = this_second() - DAY
    with store.pod("writer") as pod:
        with Pushes(pod.url, FLEET, Span(start, start + MINUTE), "--connections", 64) as pushes:
            pushed = pushes.wait()
        pod.stop()
    return pushed


def join(scratch: Path, options: Options) -> None:
    heading(
        f"join: a querier of {mebibytes(MEMORY)} beside {WRITERS} writers, after "
        f"{options.join_seconds} s of pushes; each request to S3 waits {DELAY}"
    )
    with s3_server(scratch) as s3, contextlib.ExitStack() as running:
        store = Store(s3, options)
        question = questions.whole_fleet(push_yesterday(store))
        writers = [running.enter_context(store.pod("writer")) for _ in range(WRITERS)]
        running.enter_context(meanwhile([writer.url for writer in writers], FLEET))
        time.sleep(options.join_seconds)
        written = together(writer.link.traffic() for writer in writers).only("PUT")
        answers = questions.several(
            lambda: questions.first_answer(store, question, memory=str(MEMORY))
        )

    logs = written.only("logs").requests
    note(f"each writer wrote {logs / WRITERS / options.join_seconds:.1f} log objects a second")
    note(f"in all: {written}")
    start = sorted(answers, key=lambda answer: answer.startup)[len(answers) // 2]
    remark = goal(f"{READY_TIME} s", start.startup <= READY_TIME)
    row("time to be ready", start.startup, remark=f"{remark}; {start.startup_traffic}")
    answer = questions.median(answers)
    row("a flame graph of yesterday", answer.time, remark=goal("an answer", not answer.failure))
    questions.note_failures(fornax=answer)
    row("  requests", answer.traffic.requests, show=count, remark=str(answer.traffic))
    peak = max(answer.peak for answer in answers)
    row("peak memory", peak, show=mebibytes, remark=goal(mebibytes(MEMORY), 0 < peak <= MEMORY))
