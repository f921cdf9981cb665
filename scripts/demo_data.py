"""Gives the server of `./dev demo` an hour of history, and prints a link to its regression.

The history is made up: each profile draws its samples anew from a part of test/data/sample.pb.gz.
Beside the noise it has a function that got slower, a sick pod and a heap that leaks.
Usage: demo_data.py FORNAX URL
"""

import gzip
import http.client
import math
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

HISTORY, INTERVAL, RELEASE_AGE = 3600, 30, 1200  # seconds
TICK = 10**7  # nanoseconds to a sample of CPU time
OBJECT = 512 << 10  # bytes to a sample of the heap
GARBAGE = "gcBgMarkWorker"


class Service(NamedTuple):
    focus: str  # the stacks that it runs
    cores: float  # of each pod
    heap: int  # of each pod, in bytes; 0 if it sends none
    regions: list[str]  # one for each pod


SERVICES = {
    "demo-shop": Service(".", 0.9, 300 << 20, ["eu-west", "us-east"]),
    "demo-checkout": Service(f"handleCheckout|{GARBAGE}", 0.2, 0, ["eu-west", "us-east"] * 2),
    "demo-catalog": Service(f"handleCatalog|flate|{GARBAGE}", 0.25, 200 << 20, ["eu-west"]),
}
SLOWER_SERVICE, SLOWER_FUNCTION, SLOWER_BY = "demo-shop", "main.editDistance", 4
SICK_POD, SICK_FUNCTION, SICK_BY = "demo-checkout-2", "main.bestBundle", 3
LEAKING_SERVICE, LEAKING_FUNCTION, LEAK = "demo-catalog", "bytes.growSlice", 60 << 20  # in an hour

# Standard deviations, as shares: of a handler's traffic, which wanders; of a function's cost on one
# machine, for good; and of its cost in one profile.
MIX, MACHINE, MOMENT = 0.04, 0.03, 0.05
HANDLERS = ("main.handleSearch", "main.handleCheckout", "main.handleCatalog")

TYPE, SAMPLE, LOCATION, FUNCTION, STRING = 1, 2, 4, 5, 6  # of pprof's Profile
TIME, DURATION, PERIOD_TYPE, PERIOD = 9, 10, 11, 12
LOCATIONS, VALUES = 1, 2  # of its Sample
ID, NAME, LINE = 1, 2, 4  # of its Function and Location; a Line has its function's ID


class Stack(NamedTuple):
    locations: bytes  # encoded, as a Sample has them
    leaf: str
    handler: str  # empty if it has none


class Recording(NamedTuple):
    tables: bytes  # all but its samples and its time
    shares: dict[Stack, float]


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(i for i in range(at, len(data)) if data[i] < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])), end


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = read_varint(data, at)
        yield tag >> 3, data[at : at + value] if tag & 2 else value
        at += value if tag & 2 else 0


def parts(message: bytes, wanted: int) -> list[bytes]:
    return [part for tag, part in fields(message) if tag == wanted and isinstance(part, bytes)]


def numbers(value: int | bytes) -> Iterator[int]:
    """Of a repeated field, packed or not."""
    packed, at = varint(value) if isinstance(value, int) else value, 0
    while at < len(packed):
        number, at = read_varint(packed, at)
        yield number


def names_by_location(profile: bytes) -> dict[int | bytes, str]:
    """The innermost function of each."""
    strings = dict[int | bytes, bytes](enumerate(parts(profile, STRING)))
    functions = [dict(fields(function)) for function in parts(profile, FUNCTION)]
    names = {function[ID]: strings[function[NAME]].decode() for function in functions}
    return {
        dict(fields(location))[ID]: names[dict(fields(parts(location, LINE)[0]))[ID]]
        for location in parts(profile, LOCATION)
    }


def convert(fornax: str, profile: bytes, *view: str) -> bytes:
    command = [fornax, "convert", "-", "--to", "pprof", "--type", "cpu", *view]
    done = subprocess.run(command, input=profile, check=True, capture_output=True)
    return gzip.decompress(done.stdout)


def read_recording(profile: bytes) -> Recording:
    names, times = names_by_location(profile), Counter[Stack]()
    for encoded in parts(profile, SAMPLE):
        sample = dict(fields(encoded))
        frames = [names[location] for location in numbers(sample[LOCATIONS])]
        handler = next((frame for frame in frames if frame in HANDLERS), "")
        stack = Stack(field(LOCATIONS, sample[LOCATIONS]), frames[0], handler)
        times[stack] += next(numbers(sample[VALUES]))
    kept = (pair for pair in fields(profile) if pair[0] not in (SAMPLE, TIME, DURATION))
    shares = {stack: value / times.total() for stack, value in times.items()}
    return Recording(b"".join(field(*pair) for pair in kept), shares)


def as_heap(recording: Recording) -> Recording:
    """The same stacks, as those of a heap in use."""
    first = len(parts(recording.tables, STRING))
    kept = (pair for pair in fields(recording.tables) if pair[0] not in (TYPE, PERIOD_TYPE, PERIOD))
    added = [
        *((STRING, text) for text in (b"inuse_space", b"bytes", b"space")),
        (TYPE, field(1, first) + field(2, first + 1)),
        (PERIOD_TYPE, field(1, first + 2) + field(2, first + 1)),
        (PERIOD, OBJECT),
    ]
    return recording._replace(tables=b"".join(field(*pair) for pair in [*kept, *added]))


def draw(means: dict[Stack, float], rng: random.Random) -> Counter[Stack]:
    """So many samples of each stack, on average."""
    mean = sum(means.values())
    count = round(rng.gauss(mean, math.sqrt(mean)))
    return Counter(rng.choices(list(means), list(means.values()), k=count))


def encode(counts: Counter[Stack], size: int) -> bytes:
    values = {count: field(VALUES, count * size) for count in set(counts.values())}
    return b"".join(field(SAMPLE, stack.locations + values[n]) for stack, n in counts.items())


def traffic(age: int, pod: int, rng: random.Random) -> float:
    return (1 + 0.06 * math.sin(2 * math.pi * age / 600 + pod)) * rng.gauss(1, 0.03)


def is_released(service: str, age: int) -> bool:
    return service == SLOWER_SERVICE and age < RELEASE_AGE


# For each profile: its age in seconds, its pod, and its pprof without the time.
Profiles = Iterator[tuple[int, int, bytes]]
AGES = range(HISTORY - 1, 0, -INTERVAL)


def cpu_profiles(service: str, recording: Recording, rng: random.Random) -> Profiles:
    _, cores, _, regions = SERVICES[service]
    leaves = sorted({stack.leaf for stack in recording.shares})
    machines = [{leaf: rng.gauss(1, MACHINE) for leaf in leaves} for _ in regions]
    mix = {handler: rng.gauss(0, MIX) for handler in ("", *HANDLERS)}
    for age in AGES:
        mix = {handler: 0.95 * drift + rng.gauss(0, 0.31 * MIX) for handler, drift in mix.items()}
        for pod, machine in enumerate(machines):
            costs = {leaf: cost * rng.gauss(1, MOMENT) for leaf, cost in machine.items()}
            if is_released(service, age):
                costs[SLOWER_FUNCTION] *= SLOWER_BY
            if f"{service}-{pod}" == SICK_POD:
                costs[SICK_FUNCTION] *= SICK_BY
            ticks = cores * traffic(age, pod, rng) * INTERVAL * 10**9 / TICK
            means = {
                stack: ticks * share * costs[stack.leaf] * (1 + mix[stack.handler])
                for stack, share in recording.shares.items()
            }
            samples = encode(draw(means, rng), TICK)
            yield age, pod, recording.tables + samples + field(DURATION, INTERVAL * 10**9)


def heap_profiles(service: str, recording: Recording, rng: random.Random) -> Profiles:
    _, _, heap, regions = SERVICES[service]
    growth = LEAK / OBJECT / len(AGES) if service == LEAKING_SERVICE else 0
    leaking = [stack for stack in recording.shares if stack.leaf == LEAKING_FUNCTION]
    for pod in range(len(regions)):
        kept = Counter[Stack]()
        for age in AGES:
            kept.update(stack for stack in leaking if rng.random() < growth / len(leaking))
            objects = heap / OBJECT * traffic(age, pod, rng)
            means = {stack: objects * share for stack, share in recording.shares.items()}
            yield age, pod, recording.tables + encode(draw(means, rng) + kept, OBJECT)


def profiles_of(fornax: str, service: str) -> Profiles:
    """A heap is held where the recording allocates."""
    rng = random.Random(service)
    with open("test/data/sample.pb.gz", "rb") as file:
        own = convert(fornax, file.read(), "--focus", SERVICES[service].focus)
    yield from cpu_profiles(service, read_recording(own), rng)
    if SERVICES[service].heap:
        view = "--focus", "^runtime.mallocgc$", "--hide", "^(internal/)?runtime[./]"
        yield from heap_profiles(service, as_heap(read_recording(convert(fornax, own, *view))), rng)


def push(server: http.client.HTTPConnection, name: str, start: int, profile: bytes) -> None:
    parameters = urlencode({"format": "auto", "name": name, "from": start})
    server.request("POST", f"/ingest?{parameters}", profile)
    response = server.getresponse()
    reply = response.read()
    if response.status != 200:
        sys.exit(f"the demo's data was refused: {reply.decode()}")


def load(fornax: str, server: http.client.HTTPConnection, service: str, end: int) -> None:
    for age, pod, profile in profiles_of(fornax, service):
        region = SERVICES[service].regions[pod]
        version = "1.5.0" if is_released(service, age) else "1.4.2"
        labels = f"data=demo,pod={service}-{pod},region={region},version={version}"
        start = end - age
        push(server, f"{service}{{{labels}}}", start, profile + field(TIME, start * 10**9))


def main(fornax: str, url: str) -> None:
    end = int(time.time()) // 60 * 60
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as server:
        for service in SERVICES:
            load(fornax, server, service, end)
    first, release, last = ((end - age) * 1000 for age in (HISTORY, RELEASE_AGE, 0))
    state = {
        "service": SLOWER_SERVICE,
        "from": first,
        "until": last,
        "range": f"{release + 1}-{last}",
        "compare": "true",
        "baselineFrom": first,
        "baselineUntil": release,
        "divisor": "series-second",
        "tab": "graph",
    }
    print(f"{url}/?{urlencode(state)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
