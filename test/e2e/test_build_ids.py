"""In a pprof answer, each version of the code has mappings of its own."""

import json
import random
from collections import Counter

import pytest

from harness import Sample, build_pprof, now_ms

VERSIONS = ["", "v1", "v2", "v3"]
SPANS = ["00000000000000aa", "00000000000000bb"]
STACKS = ["main", "main;work", "main;work;hash", "main;idle", "gc;work"]
PROFILES, STEP_MS = 160, 10_000


def by_version(profile):
    """{(git ref, stack): value}. All frames of a stack must be of one version."""
    strings = profile.get("stringTable", [])
    names = {f["id"]: strings[int(f["name"])] for f in profile.get("function", [])}
    refs = {
        m["id"]: json.loads(strings[int(m.get("buildId", 0))] or "{}").get("git_ref", "")
        for m in profile.get("mapping", [])
    }
    locations = {location["id"]: location for location in profile.get("location", [])}
    found = {}
    for sample in profile.get("sample", []):
        frames = [locations[i] for i in reversed(sample["locationId"])]
        [ref] = {refs[frame["mappingId"]] for frame in frames}
        key = ref, ";".join(names[frame["line"][0]["functionId"]] for frame in frames)
        assert key not in found
        found[key] = int(sample["value"][0])
    return found


@pytest.mark.parametrize("sealed", [False, True], ids=["head", "block"])
def test_values_are_kept_apart_by_version(server, sealed):
    chance, start, pushed = random.Random(1), now_ms() - PROFILES * STEP_MS, []
    for n in range(PROFILES):
        time, pod, ref = start + n * STEP_MS, chance.choice("ab"), chance.choice(VERSIONS)
        samples = [
            Sample(stack, chance.randint(1, 99), {"span_id": chance.choice(SPANS)})
            for stack in chance.sample(STACKS, 3)
        ]
        labels = {"pod": pod, "service_git_ref": ref} if ref else {"pod": pod}
        server.push(build_pprof(samples, time_ms=time), labels=labels)
        pushed += [(time, pod, ref, sample) for sample in samples]
    if sealed:
        server.restart()

    for _ in range(40):
        first, last = sorted(start + chance.randrange(PROFILES) * STEP_MS for _ in range(2))
        pods, spans = chance.choice(["a", "a|b"]), chance.choice([[], SPANS[:1]])
        expected = Counter()
        for time, pod, ref, sample in pushed:
            in_span = not spans or sample.labels["span_id"] in spans
            if first <= time <= last and pod in pods and in_span:
                expected[ref, sample.stack] += sample.values
        answer = server.select(
            "SelectMergeStacktraces",
            f'{{pod=~"{pods}"}}',
            start=first,
            end=last,
            spanSelector=spans,
            format="PROFILE_FORMAT_PPROF",
        )
        assert by_version(answer["pprof"]["profile"]) == expected
