"""Cold queries over a month of a fleet, which is loaded into a directory and then moved to S3."""

import dataclasses
import json
import shutil
import time
from pathlib import Path

from harness import Server, now_ms
from loading import compact
from measure import goal, heading, mebibytes, note
from on_s3 import questions
from on_s3.pods import MEMORY_LIMIT, Options, Store, s3_server
from on_s3.pushes import Fleet, Pushed, Pushes
from on_s3.traffic import DELAY
from s3_support import Request
from target import DAY, HOUR, Span

RETENTION = 31 * DAY
WORKING_SPACE = ("reserve", "probe")
LIST_TIME, SERVICE_TIME = 0.3, 0.5
FLEET_REQUESTS, BYTES_A_REQUEST = 300, 4 << 20


def load(directory: Path, fleet: Fleet, days: int) -> Pushed:
    began, end = time.monotonic(), now_ms() // HOUR * HOUR
    flags = ["--batch", 8, "--connections", 4, "--retries", 600]
    with Server(directory, "--head-size", "1GiB") as server:
        with Pushes(server.url, fleet, Span(end - days * DAY, end), *flags) as pushes:
            pushed = pushes.wait()
        server.kill()  # sealing could outlast the harness's wait
    compact(server, "--memory-limit", MEMORY_LIMIT)
    note(f"loaded and compacted in {time.monotonic() - began:.0f} s")
    return pushed


def load_or_reuse(directory: Path, fleet: Fleet, days: int) -> Pushed:
    """A store is good until its start nears the default retention."""
    record = directory / "pushed.json"
    if record.exists():
        kept = json.loads(record.read_text())
        pushed = Pushed(Span(**kept["span"]), kept["profiles"], kept["totals"])
        if now_ms() + HOUR < pushed.span.start + RETENTION:
            note(f"using the store in {directory}; delete it once fornax would write another")
            return pushed
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    pushed = load(directory, fleet, days)
    record.write_text(json.dumps(dataclasses.asdict(pushed)))
    return pushed


def upload(data: Path, store: Store) -> list[int]:
    """It gives the sizes of the objects."""
    sizes = []
    for path in data.rglob("*"):
        if path.is_file() and path.name not in WORKING_SPACE:
            target = f"{store.url.removeprefix('s3:/')}/{path.relative_to(data)}"
            reply = store.s3.ask(Request("PUT", target, body=path.read_bytes()))
            if reply.status != 200:
                raise RuntimeError(f"PUT {target}: {reply.status} {reply.body[:300]!r}")
            sizes.append(path.stat().st_size)
    return sizes


def month(scratch: Path, options: Options) -> None:
    fleet, days = Fleet(options.services, options.month_pods, 3600, "24h"), options.month_days
    print(
        f"\nmonth: {fleet.services} services of {fleet.pods} pod(s) for {days} days, "
        f"and each request to S3 waits {DELAY}",
        flush=True,
    )
    directory = (options.month_keep or scratch) / f"month-{fleet.services}-{fleet.pods}-{days}"
    pushed = load_or_reuse(directory.resolve(), fleet, days)
    with s3_server(scratch) as s3:
        store = Store(s3, options)
        sizes = upload(directory / "data", store)
        heading(
            f"month: cold queries of {pushed.profiles:,} profiles, "
            f"{mebibytes(sum(sizes))} in {len(sizes)} objects"
        )
        for question, longest in (
            (questions.list_services(pushed), LIST_TIME),
            (questions.one_service(pushed), SERVICE_TIME),
        ):
            answer = questions.cold(store, question)
            remark = goal(f"{longest} s", answer.time <= longest)
            questions.print_cold(question.title, answer, None, remark)
        question = questions.whole_fleet(pushed)
        answer = questions.cold(store, question)
        most = FLEET_REQUESTS + answer.traffic.read // BYTES_A_REQUEST
        at_all = goal("an answer", not answer.failure)
        few = goal(f"{most:,}", not answer.failure and answer.traffic.requests <= most)
        questions.print_cold(question.title, answer, None, at_all, few)
