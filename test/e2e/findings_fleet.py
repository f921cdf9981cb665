"""A small fleet with one fault of each kind, for the tests of what shows findings."""

import random

from harness import Sample, build_pprof, now_ms, push_series

MINUTE, MIB = 60_000, 1 << 20
START = (now_ms() // (60 * MINUTE) - 3) * 60 * MINUTE
RELEASE, END = START + 24 * MINUTE, START + 40 * MINUTE
HEAP = "memory:inuse_space:bytes:space:bytes"
GOROUTINES = "goroutine:goroutine:count:goroutine:count"

ODD_SERVICE = "it's \"odd\", <img src=x onerror=console.error('ran')> $(touch ran) \\"
ODD_FUNCTION = "-h `touch ran` '\x1b[2J\u202e <img src=x onerror=console.error('ran')>"
ODD_VERSION = "2'; touch ran; '\",&#é"

# What each pod of a service spends in each function, in cores: one in all.
USUAL = {"parse": 0.1, "hash": 0.1, "render": 0.2, "write": 0.2, "read": 0.15, "sort": 0.25}


def series(service, labels, profile, name="process_cpu"):
    return push_series({"__name__": name, "service_name": service, **labels}, profile)


def push(client, *all_series):
    client.call("push.v1.PusherService/Push", {"series": all_series})


def samples(values, scale, rng):
    return [
        Sample(["main", "serve", name], round(value * scale * rng.gauss(1, 0.01)))
        for name, value in values.items()
    ]


def cpu(service, pods=2, *, first=None, later=None, sick=None, version="2"):
    """`first` changes what is usual; `later` changes that in the release, and `sick` in pod 0."""
    rng = random.Random(service)
    for time in range(START, END, MINUTE):
        is_new = later and time >= RELEASE
        for pod in range(pods):
            cores = USUAL | (first or {}) | (later if is_new else {}) | ((not pod and sick) or {})
            ticks = samples(cores, 6000, rng)
            drawn = [Sample(sample.stack, sample.values * 10**7) for sample in ticks]
            profile = build_pprof(drawn, time_ms=time, duration_ms=MINUTE, compress=False)
            labels = {"pod": f"p{pod}", "version": version if is_new else "1"}
            yield series(service, labels, profile)


def level(service, type_id, size, growth):
    """One pod holds `size`, and in `remember` another `growth` each minute."""
    name, sample_type, unit, *period_type = type_id.split(":")
    rng = random.Random(type_id)
    for minute, time in enumerate(range(START, END, MINUTE)):
        held = [*samples(USUAL, size, rng), Sample("main;keep;remember", growth * (minute + 1))]
        kind = {"types": [(sample_type, unit)], "period_type": period_type, "period": 1}
        profile = build_pprof(held, time_ms=time, duration_ms=0, compress=False, **kind)
        yield series(service, {"pod": "p0"}, profile, name)


def push_fleet(client):
    push(
        client,
        *cpu("api", later={"parse": 0.2}),
        *cpu("worker", 4, sick={"hash": 0.4}),
        *cpu("tuned", later={"sort": 0.15}),
        *cpu("quiet", 3),
        *cpu(
            ODD_SERVICE,
            1,
            first={ODD_FUNCTION: 0.1},
            later={ODD_FUNCTION: 0.15},
            version=ODD_VERSION,
        ),
        *level("cache", HEAP, 500 * MIB, 2 * MIB),
        *level("cache", GOROUTINES, 1000, 5),
        next(cpu("young")),
    )


def ask(client, selector="{}", type_id=""):
    return client.select("SelectFindings", selector, type_id, start=START, end=END, limit=-1)
