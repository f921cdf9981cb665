"""Made-up services with noise, in each of which one thing happens: a fault, or only a decoy."""

import dataclasses
import math
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from harness import CPU, Client
from harness.wire import field, message, varint

MINUTE = 60_000
HEAP = "memory:inuse_space:bytes:space:bytes"
GOROUTINES = "goroutine:goroutine:count:goroutine:count"
UNITS = {CPU: 10**7, HEAP: 512 << 10, GOROUTINES: 1}

ROUTES = {"cart": 5, "search": 4, "login": 3, "feed": 3, "export": 2}
LEAVES = {"parse": 5, "copy": 4, "hash": 3, "lock": 2, "match": 3, "sort": 2, "zip": 3, "scan": 2}
PARKED = "runtime.chanrecv1;runtime.chanrecv;runtime.gopark"

# Each stack's part of a service's work. Besides its leaves, each route has one of its own.
WORK = {
    f"main;serve;{route};{path}": share * weight / 17 / 30
    for route, share in ROUTES.items()
    for path, weight in [*((f"lib;{f}", w) for f, w in LEAVES.items()), (f"{route}Rules", 6)]
}
BACKGROUND = {"main;timer;flush": 0.04, "main;timer;probe": 0.02}  # the same under any load


@dataclasses.dataclass
class Noise:
    minutes: int = 60
    interval: int = MINUTE
    samples: int = 3000  # in a pod and minute
    mix: float = 0.04  # of a route's traffic, which wanders
    machine: float = 0.03  # of a function's cost in one pod, for good
    moment: float = 0.04


@dataclasses.dataclass
class Pod:
    """Its times are shares of the range."""

    name: str
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    born: float = 0
    ends: float = 1
    load: float = 1


def four(**labels: str) -> list[Pod]:
    return [Pod(f"p{i}", labels) for i in range(4)]


def rollout(label: str | None, pace: float = 0.03) -> list[Pod]:
    old, new = ({label: "a"}, {label: "b"}) if label else ({}, {})
    turns = [0.5 + pace * (i - 1.5) for i in range(4)]
    return [Pod(f"old{i}", old, ends=turn) for i, turn in enumerate(turns)] + [
        Pod(f"new{i}", new, born=turn) for i, turn in enumerate(turns)
    ]


Stacks = dict[str, float]
Plot = Callable[[Stacks, Pod, float], Stacks]  # what becomes of the usual stacks, at a time


@dataclasses.dataclass
class Story:
    """`finds` has the kind, the function and the labels of each finding that it must give."""

    plot: Plot = lambda stacks, pod, when: stacks
    finds: tuple[tuple[str, str, dict[str, str]], ...] = ()
    pods: list[Pod] = dataclasses.field(default_factory=four)
    load: Callable[[float], float] = lambda when: 1
    types: tuple[str, ...] = (CPU,)  # the plot is of the first


def times(factor: float, function: str, where: Callable[[Pod, float], bool]) -> Plot:
    def plot(stacks: Stacks, pod: Pod, when: float) -> Stacks:
        more = factor if where(pod, when) else 1
        return {s: v * more if function in s.split(";") else v for s, v in stacks.items()}

    return plot


def both(first: Plot, second: Plot) -> Plot:
    return lambda stacks, pod, when: second(first(stacks, pod, when), pod, when)


def renames(old: str, new: str) -> Plot:
    def plot(stacks: Stacks, pod: Pod, when: float) -> Stacks:
        return {s.replace(old, new) if when > 0.5 else s: v for s, v in stacks.items()}

    return plot


def holds(amount: Callable[[Pod, float], float], *sites: str) -> Plot:
    """Of the age, as a share of the range. What is held does not swing with the load."""
    return lambda stacks, pod, when: (
        stacks | {f"!{site}": amount(pod, when - pod.born) / len(sites) for site in sites}
    )


def later(pod: Pod, when: float) -> bool:
    return when > 0.5


def is_new(pod: Pod, when: float) -> bool:
    return pod.name.startswith("new")


def growing(pod: Pod, age: float) -> float:
    return 0.05 * age


KEEP = "main;serve;cart;keep"
CANARY = [*four(version="f00d")[:3], Pod("new", {"version": "beef"})]
CRASHING = [Pod(f"p{i}", born=a + 0.005, ends=a + 0.33) for i in (0, 1) for a in (0, 0.33, 0.66)]
SCALED = four() + [Pod(f"q{i}", born=0.5) for i in range(4)]
STEP = ("REGRESSION", "hash")
STORIES = {
    "step": Story(times(1.25, "hash", later), ((*STEP, {}),)),
    "faster": Story(times(0.7, "hash", later), (("IMPROVEMENT", "hash", {}),)),
    "route": Story(times(1.7, "login", later), (("REGRESSION", "login", {}),)),
    "release": Story(times(1.25, "hash", is_new), ((*STEP, {"version": "b"}),), rollout("version")),
    "template": Story(times(1.25, "hash", is_new), ((*STEP, {"pool": "b"}),), rollout("pool")),
    "slow rollout": Story(times(1.4, "hash", is_new), ((*STEP, {}),), rollout(None, 0.15)),
    "canary": Story(times(1.4, "hash", is_new), ((*STEP, {"version": "beef"}),), CANARY),
    "third release": Story(
        times(1.3, "hash", lambda pod, when: pod.labels["version"] == "c"),
        ((*STEP, {"version": "c"}),),
        [
            Pod(f"{v}{i}", {"version": v}, n / 3, (n + 1) / 3)
            for n, v in enumerate("abc")
            for i in range(4)
        ],
    ),
    "most have it": Story(
        times(1.4, "hash", is_new),
        ((*STEP, {"version": "1.10"}),),
        [Pod("old", {"version": "1.9"}), *(Pod(f"new{i}", {"version": "1.10"}) for i in range(3))],
    ),
    "scaled out for it": Story(
        times(2, "hash", later), ((*STEP, {}),), SCALED, lambda when: 0.5 if when > 0.5 else 1
    ),
    "large route": Story(times(5, "cart", later), (("REGRESSION", "cart", {}),)),
    "spinning": Story(
        lambda stacks, pod, when: stacks | {"main;loop;spin": 50 * (when > 0.5)},
        (("REGRESSION", "spin", {}),),
    ),
    "stuck pod": Story(
        lambda stacks, pod, when: {"main;loop;spin": 1} if pod.name == "p1" else stacks,
        (("OUTLIER", "spin", {"pod": "p1"}),),
    ),
    "two sick": Story(
        times(3, "sort", lambda pod, when: pod.name < "p2"),
        tuple(("OUTLIER", "sort", {"pod": pod}) for pod in ("p0", "p1")),
    ),
    "new code": Story(
        lambda stacks, pod, when: stacks | {"main;serve;audit;sign": 0.05 * (when > 0.5)},
        (("REGRESSION", "sign", {}),),
    ),
    "sick": Story(
        times(2, "sort", lambda pod, when: pod.name == "p2"), (("OUTLIER", "sort", {"pod": "p2"}),)
    ),
    "falls sick": Story(
        times(2, "sort", lambda pod, when: pod.name == "p1" and when > 0.6),
        (("OUTLIER", "sort", {"pod": "p1"}),),
    ),
    "two causes": Story(
        both(times(1.3, "hash", later), times(3, "zip", lambda pod, when: pod.name == "p0")),
        ((*STEP, {}), ("OUTLIER", "zip", {"pod": "p0"})),
    ),
    "renamed": Story(renames(";zip", ";deflate"), (("MOVED", "deflate", {}),)),
    "renamed caller": Story(renames(";feed;", ";stream;"), (("MOVED", "stream", {}),)),
    "inlined": Story(renames(";cartRules", ""), (("MOVED", "cart", {}),)),
    "quiet": Story(),
    "harmless release": Story(pods=rollout("version")),
    "busier": Story(load=lambda when: 3 if when > 0.5 else 1),
    "morning": Story(load=lambda when: 0.5 + 2 * when),
    "scaled": Story(pods=SCALED, load=lambda when: 0.5 if when > 0.5 else 1),
    "idle pod": Story(pods=[*four()[:3], Pod("idle", load=0.2)]),
    "spike": Story(times(5, "hash", lambda pod, when: 0.4 < when < 0.44)),
    "late spike": Story(times(5, "hash", lambda pod, when: when > 0.975)),
    "passing": Story(times(2, "hash", lambda pod, when: 0.4 < when < 0.6)),
    "leak": Story(holds(growing, KEEP), (("LEAK", "keep", {}),), types=(HEAP,)),
    "leak in a pod": Story(
        holds(lambda pod, age: 0.05 * age * (pod.name == "p3"), KEEP),
        (("LEAK", "keep", {"pod": "p3"}),),
        types=(HEAP,),
    ),
    "leak in a release": Story(
        holds(lambda pod, age: 0.1 * age * is_new(pod, age), KEEP),
        (("LEAK", "keep", {"version": "b"}),),
        rollout("version"),
        types=(HEAP,),
    ),
    "leak at three sites": Story(
        holds(lambda pod, age: 0.1 * age, *(f"{KEEP};{site}" for site in ("a", "b", "c"))),
        (("LEAK", "keep", {}),),
        types=(HEAP,),
    ),
    "late leak": Story(
        holds(lambda pod, age: 0.3 * max(age - 0.65, 0), KEEP),
        (("LEAK", "keep", {}),),
        types=(HEAP,),
    ),
    "just killed": Story(
        holds(lambda pod, age: 0.3 * age, KEEP),
        (("LEAK", "keep", {"pod": "p0"}),),
        [Pod("p0", ends=0.9), Pod("p0", born=0.95)],
        types=(HEAP,),
    ),
    "crash loop": Story(
        holds(lambda pod, age: 0.3 * age, KEEP), (("LEAK", "keep", {}),), CRASHING, types=(HEAP,)
    ),
    "goroutines": Story(
        holds(growing, f"main;watch;{PARKED}"), (("LEAK", "watch", {}),), types=(GOROUTINES,)
    ),
    "steady": Story(types=(HEAP,)),
    "cache": Story(holds(lambda pod, age: 0.2 - 0.2 * math.exp(-4 * age), KEEP), types=(HEAP,)),
    "late cache": Story(
        holds(lambda pod, age: min(age, 0.3), KEEP),
        pods=[*four(), Pod("late", born=0.72)],
        types=(HEAP,),
    ),
    "flushed": Story(holds(lambda pod, age: age % 0.3, KEEP), types=(HEAP,)),
    "connections": Story(load=lambda when: 0.5 + 2 * when, types=(GOROUTINES, CPU)),
}


def draw(mean: float, chance: random.Random) -> int:
    """About Poisson's."""
    if mean > 10:
        return max(0, round(chance.gauss(mean, math.sqrt(mean))))
    count, left = 0, chance.expovariate(1)
    while left < mean:
        count, left = count + 1, left + chance.expovariate(1)
    return count


class Writer:
    """Writes pprof quickly, as all profiles of a type share their tables."""

    def __init__(self, type_id: str):
        self.type = type_id
        self.texts = ["", *type_id.split(":")[1:]]
        self.tables = field(1, message(1, 2)) + field(11, message(3, 4))
        self.tables += b"".join(field(6, text) for text in self.texts)
        self.paths: dict[str, bytes] = {}

    def number(self, name: str) -> int:
        if name not in self.texts:
            at = len(self.texts)
            self.texts.append(name)
            self.tables += field(6, name) + field(5, message(at, at))
            self.tables += field(4, field(1, at) + field(4, message(at)))
        return self.texts.index(name)

    def write(self, counts: Mapping[str, int], time_ms: int, duration_ms: int) -> bytes:
        samples = []
        for stack, count in counts.items():
            if stack not in self.paths:
                ids = (self.number(name) for name in reversed(stack.split(";")))
                self.paths[stack] = field(1, b"".join(map(varint, ids)))
            samples.append(field(2, self.paths[stack] + field(2, count * UNITS[self.type])))
        duration = field(10, duration_ms * 10**6) if self.type == CPU else b""
        return b"".join(samples) + self.tables + field(9, time_ms * 10**6) + duration


def profiles(story: Story, type_id: str, start: int, noise: Noise, seed: str) -> Iterator[bytes]:
    """Each pod's, as the series of a push request, but for the service's name."""
    chance, writer = random.Random(seed + type_id), Writer(type_id)
    span = noise.minutes * MINUTE
    size = noise.samples * noise.interval / MINUTE if type_id == CPU else 2000
    mixes = [{route: chance.gauss(0, noise.mix) for route in ROUTES}]
    for _ in range(noise.minutes):
        mixes.append({r: 0.9 * x + chance.gauss(0, noise.mix * 0.44) for r, x in mixes[-1].items()})
    suffix = f";{PARKED}" if type_id == GOROUTINES else ""
    for pod in story.pods:
        machine = {stack.split(";")[-1]: chance.gauss(1, noise.machine) for stack in WORK}
        held: dict[str, tuple[float, int]] = {}
        samples = []
        first = round(pod.born * span) + chance.randrange(noise.interval)
        for time in range(first, round(pod.ends * span), noise.interval):
            when, mix = time / span, mixes[time // MINUTE]
            load = pod.load * story.load(when) * chance.gauss(1, noise.moment)
            load *= 1 + 0.15 * math.sin(when * 5 + len(seed))
            stacks = {
                stack + suffix: share * load * math.exp(mix[frames[2]]) * machine[frames[-1]]
                for stack, share in WORK.items()
                for frames in [stack.split(";")]
            } | BACKGROUND
            counts: dict[str, int] = {}
            plot = story.plot if type_id == story.types[0] else Story.plot
            for stack, share in plot(stacks, pod, when).items():
                if stack[0] == "!":
                    mean, count = held.get(stack, (0, 0))
                    more = share * size - mean
                    count = count + draw(more, chance) if more >= 0 else draw(share * size, chance)
                    held[stack] = share * size, count
                else:
                    count = draw(size * share * chance.gauss(1, noise.moment), chance)
                counts[stack.lstrip("!")] = count
            counts = {stack: count for stack, count in counts.items() if count}
            samples.append(field(2, field(1, writer.write(counts, start + time, noise.interval))))
        labels = {"__name__": type_id.split(":")[0], "pod": pod.name, **pod.labels}
        yield b"".join([*(field(1, message(*pair)) for pair in labels.items()), *samples])


def tell(story: Story, service: str, start: int, noise: Noise, seed: int = 0) -> bytes:
    """A push request."""
    name = field(1, message("service_name", service))
    return b"".join(
        field(1, name + series)
        for type_id in story.types
        for series in profiles(story, type_id, start, noise, f"{seed} {service}")
    )


def send(client: Client, request: bytes) -> None:
    headers = {"Content-Type": "application/proto"}
    reply = client.request("POST", "/push.v1.PusherService/Push", request, headers=headers)
    assert reply.status == 200, reply.text


def gist(finding: Mapping[str, Any]) -> tuple[str, str, dict[str, str]]:
    labels = {pair["name"]: pair["value"] for pair in finding.get("labels", [])}
    return finding["kind"].removeprefix("FINDING_KIND_"), finding["function"], labels
