"""Pods that send profiles at an interval, pushed in one request."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from harness import CPU, Client, Sample, build_pprof, now_ms, push_series

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
MIB = 1 << 20
HEAP = "memory:inuse_space:bytes:space:bytes"
GOROUTINES = "goroutine:goroutine:count:goroutine:count"
NOON = (now_ms() // DAY - 2) * DAY + DAY // 2  # the day before yesterday's

Samples = Mapping[str, int] | Sequence[Sample]


@dataclasses.dataclass
class Pod:
    """It sends `samples`, or what that gives for each time, from `start` until before `end`.
    Times are in milliseconds after NOON."""

    name: str
    samples: Samples | Callable[[int], Samples]
    start: int = 0
    end: int = HOUR
    interval: int = 15 * SECOND
    service: str = "app"
    type: str = HEAP

    def profiles(self) -> list[tuple[int, Samples]]:
        times = range(self.start, self.end, self.interval)
        return [(t, self.samples(t) if callable(self.samples) else self.samples) for t in times]


def push_pods(
    client: Client, pods: Iterable[Pod], keep: Callable[[int], bool] | None = None
) -> None:
    """With `keep`, only the profiles of the times that it takes."""
    series = []
    for pod in pods:
        name, sample_type, unit, period_type, period_unit = pod.type.split(":")
        labels = {"__name__": name, "service_name": pod.service, "pod": pod.name}
        profiles = [
            build_pprof(
                samples,
                types=[(sample_type, unit)],
                period_type=(period_type, period_unit),
                time_ms=NOON + time,
                duration_ms=pod.interval if pod.type == CPU else 0,
                compress=False,
            )
            for time, samples in pod.profiles()
            if not keep or keep(time)
        ]
        if profiles:
            series.append(push_series(labels, *profiles))
    client.call("push.v1.PusherService/Push", {"series": series})


def during(start: int = 0, end: int = HOUR) -> dict[str, Any]:
    return {"start": NOON + start, "end": NOON + end}


def lines(answer: Mapping[str, Any]) -> dict[str, dict[int, float]]:
    """The points of a SelectSeries, by the values of their labels and the time after NOON."""
    return {
        ",".join(label["value"] for label in series.get("labels", [])): {
            int(point["timestamp"]) - NOON: point.get("value", 0) for point in series["points"]
        }
        for series in answer.get("series", [])
    }
