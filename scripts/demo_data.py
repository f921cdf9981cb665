"""Gives the server of `./dev demo` an hour of history, and prints a link to its one regression.

The history is made up: each profile draws its samples anew from a part of test/data/sample.pb.gz.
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
from urllib.parse import urlencode, urlsplit

HISTORY, INTERVAL, RELEASE_AGE = 3600, 30, 1200  # seconds
TICK = 10**7  # nanoseconds to a sample
GARBAGE = "gcBgMarkWorker"

# The stacks that a service runs, how many cores each of its pods uses, and the pods' regions.
SERVICES = {
    "demo-shop": (".", 0.9, ["eu-west", "us-east"]),
    "demo-checkout": (f"handleCheckout|{GARBAGE}", 0.4, ["eu-west", "us-east"]),
    "demo-catalog": (f"handleCatalog|flate|{GARBAGE}", 0.25, ["eu-west"]),
}
SLOWER_SERVICE, SLOWER_FUNCTION, SLOWER_BY = "demo-shop", b"main.editDistance", 4

SAMPLE, LOCATION, FUNCTION, STRING, TIME, DURATION = 2, 4, 5, 6, 9, 10  # of pprof's Profile
LOCATIONS, VALUES = 1, 2  # of its Sample
ID, NAME, LINE = 1, 2, 4  # of its Function and Location; a Line has its function's ID

Stacks = dict[bytes, int]  # samples, by their encoded locations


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


def recorded(fornax: str, *view: str) -> tuple[bytes, Stacks]:
    """A view of the recording: all but its samples and its time, and its samples."""
    command = [fornax, "convert", "test/data/sample.pb.gz", "--to", "pprof", "--type", "cpu", *view]
    profile = gzip.decompress(subprocess.run(command, check=True, capture_output=True).stdout)
    rest, stacks = [], Counter[bytes]()
    for number, value in fields(profile):
        if number == SAMPLE and isinstance(value, bytes):
            sample = dict(fields(value))
            cpu = sample[VALUES]
            nanoseconds = cpu if isinstance(cpu, int) else read_varint(cpu, 0)[0]
            stacks[field(LOCATIONS, sample[LOCATIONS])] += nanoseconds // TICK
        elif number not in (TIME, DURATION):
            rest.append(field(number, value))
    return b"".join(rest), stacks


def parts(message: bytes, wanted: int) -> list[bytes]:
    return [part for tag, part in fields(message) if tag == wanted and isinstance(part, bytes)]


def slowed(rest: bytes, stacks: Stacks) -> Stacks:
    """With more samples in each stack that ends in the slower function."""
    name = parts(rest, STRING).index(SLOWER_FUNCTION)
    functions = [dict(fields(function)) for function in parts(rest, FUNCTION)]
    ids = {function[ID] for function in functions if function[NAME] == name}
    leaves = {
        dict(fields(location))[ID]
        for location in parts(rest, LOCATION)
        if dict(fields(parts(location, LINE)[0]))[ID] in ids
    }
    return {
        stack: ticks * (SLOWER_BY if read_varint(parts(stack, LOCATIONS)[0], 0)[0] in leaves else 1)
        for stack, ticks in stacks.items()
    }


def resample(rest: bytes, stacks: Stacks, cores: float, start: int, rng: random.Random) -> bytes:
    count = round(cores * INTERVAL * 10**9 / TICK * rng.gauss(1, 0.03))
    drawn = Counter(rng.choices(list(stacks), list(stacks.values()), k=count))
    values = {ticks: field(VALUES, ticks * TICK) for ticks in set(drawn.values())}
    samples = b"".join(field(SAMPLE, stack + values[ticks]) for stack, ticks in drawn.items())
    return rest + samples + field(TIME, start * 10**9) + field(DURATION, INTERVAL * 10**9)


def push(server: http.client.HTTPConnection, name: str, start: int, profile: bytes) -> None:
    parameters = urlencode({"format": "auto", "name": name, "from": start})
    server.request("POST", f"/ingest?{parameters}", profile)
    response = server.getresponse()
    reply = response.read()
    if response.status != 200:
        sys.exit(f"the demo's data was refused: {reply.decode()}")


def load(fornax: str, server: http.client.HTTPConnection, service: str, end: int) -> None:
    focus, cores, regions = SERVICES[service]
    rest, stacks = recorded(fornax, "--focus", focus)
    rng = random.Random(service)
    slower = slowed(rest, stacks) if service == SLOWER_SERVICE else stacks
    for start in range(end - HISTORY + 1, end, INTERVAL):
        is_new = service == SLOWER_SERVICE and start > end - RELEASE_AGE
        version, running = ("1.5.0", slower) if is_new else ("1.4.2", stacks)
        for pod, region in enumerate(regions):
            traffic = 1 + 0.06 * math.sin(2 * math.pi * (end - start) / 600 + pod)
            used = cores * traffic * sum(running.values()) / sum(stacks.values())
            labels = f"data=demo,pod={service}-{pod},region={region},version={version}"
            push(server, f"{service}{{{labels}}}", start, resample(rest, running, used, start, rng))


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
