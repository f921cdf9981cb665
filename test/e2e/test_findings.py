"""SelectFindings, on the stories of stories.py."""

import dataclasses

import pytest

from cluster_support import SHARES, Cluster
from fleet_support import HOUR, MIB, MINUTE, NOON, Pod, during, push_pods
from harness import CPU, RpcError, Sample, build_pprof, run
from harness.wire import field, fields
from stories import STORIES, Noise, Story, gist, later, rollout, send, tell, times
from stories import Pod as Instance

NOISE = Noise(minutes=40)
RANGE = {"start": NOON, "end": NOON + NOISE.minutes * MINUTE}


def ask(client, service=None, profile_type="", **more):
    selector = f'{{service_name="{service}"}}' if service else "{}"
    return client.select("SelectFindings", selector, profile_type, **{**RANGE, **more})


def gists(client, service=None, **more):
    return [gist(finding) for finding in ask(client, service, **more).get("findings", [])]


@pytest.fixture(scope="module")
def requests():
    return {name: tell(story, name, NOON, NOISE) for name, story in STORIES.items()}


@pytest.fixture(scope="module")
def fleet(module_serve, requests):
    server = module_serve()
    for request in requests.values():
        send(server, request)
    return server


@pytest.mark.parametrize("name", STORIES)
def test_each_story_gives_its_findings_and_no_others(fleet, name):
    answer = ask(fleet, name)
    assert not any(examined.get("cannotTell") for examined in answer["examined"])
    found = [gist(finding) for finding in answer.get("findings", [])]
    assert sorted(found, key=str) == sorted(STORIES[name].finds, key=str)


def function_row(client, finding):
    side = {**finding["selection"], "profileTypeID": finding["profileTypeID"]}
    request = {**side, "baseline": finding["baseline"], "nameFilter": f"^{finding['function']}$"}
    (row,) = client.call("SelectFunctions", request)["functions"]
    value = "total" if finding.get("withCallees") else "self"
    return int(row[value]) / row["divisor"], int(row[f"baseline{value.title()}"])


@pytest.mark.parametrize(
    ("name", "factor", "instances", "minute", "caller"),
    [
        ("step", 1.25, 4, 20, "lib"),
        ("release", 1.25, 4, 18, "lib"),
        ("route", 1.7, 4, 20, "serve"),
        ("faster", 0.7, 4, 20, "lib"),
        ("falls sick", 2, 1, 24, "lib"),
    ],
)
def test_the_figures_are_those_of_the_comparison(fleet, name, factor, instances, minute, caller):
    answer = ask(fleet, name)
    (finding,), (examined,) = answer["findings"], answer["examined"]
    before, after = finding["before"], finding["after"]
    assert after == pytest.approx(function_row(fleet, finding)[0], rel=1e-3)
    assert after / before == pytest.approx(factor, rel=0.1)
    assert finding["afterLow"] < after < finding["afterHigh"] < after + abs(after - before)
    assert finding["instances"] == instances
    assert finding["cost"] == pytest.approx((after - before) * instances)
    assert finding["share"] == pytest.approx(finding["cost"] / examined["cost"])
    assert int(finding["since"]) == pytest.approx(NOON + minute * MINUTE, abs=2 * MINUTE)
    assert finding["callers"] == [{"name": caller, "share": 1}]
    assert 0 < examined["smallestShare"] < abs(finding["share"])


def test_a_leak_costs_its_growth_in_an_hour(fleet):
    (finding,) = ask(fleet, "leak")["findings"]
    an_hour = 4 * 0.05 * 1000 * MIB * 60 / NOISE.minutes
    assert finding["cost"] == pytest.approx(an_hour, rel=0.2) and finding["instances"] == 4
    assert finding["after"] == pytest.approx(function_row(fleet, finding)[0], rel=0.05)
    assert finding["isLevel"] and int(finding["since"]) < NOON + 5 * MINUTE


def test_a_move_names_both_functions(fleet):
    assert ask(fleet, "inlined")["findings"][0]["movedFrom"] == "cartRules"


def test_the_fleet_is_ranked_by_cost_and_limited_for_each_type(fleet):
    whole = ask(fleet, limit=-1)
    planted = sum(len(story.finds) for story in STORIES.values())
    assert len(whole["findings"]) == int(whole["findingsTotal"]) == planted
    of_cpu = [f for f in whole["findings"] if f["profileTypeID"] == CPU]
    last = {"FINDING_KIND_IMPROVEMENT": 1, "FINDING_KIND_MOVED": 2}
    assert of_cpu == sorted(of_cpu, key=lambda f: (last.get(f["kind"], 0), -abs(f["cost"])))
    assert of_cpu == ask(fleet, profile_type=CPU, limit=-1)["findings"]
    examined = whole["examined"]
    assert examined == sorted(examined, key=lambda e: (e["profileTypeID"], -e["cost"]))
    first = ask(fleet, limit=1)
    assert [f["profileTypeID"] for f in first["findings"]] == sorted(
        {f["profileTypeID"] for f in whole["findings"]}
    )
    assert first["findings"][-1] == of_cpu[0] and int(first["findingsTotal"]) == planted


def test_a_selector_narrows_the_search_and_its_comparisons(fleet):
    answer = ask(fleet, labelSelector='{service_name=~"step|sick",pod!="p2"}')
    (finding,) = answer["findings"]
    assert finding["selection"]["labelSelector"] == '{service_name="step",pod!="p2"}'
    assert finding["instances"] == 3 and len(answer["examined"]) == 2


def test_the_answer_does_not_depend_on_blocks_or_order(fleet, serve, requests):
    server = serve("--head-size", "1MiB", "--threads", "1")
    for request in reversed(requests.values()):
        send(server, request)
    expected = ask(fleet, limit=-1)
    assert ask(server, limit=-1) == expected
    server.stop()
    run("admin", "compact", "--data", server.data)
    assert ask(server.start(), limit=-1) == expected


def test_rollups_serve_a_long_range(server):
    noise = Noise(minutes=600, interval=2 * MINUTE, samples=300)
    send(
        server,
        tell(dataclasses.replace(STORIES["step"], pods=rollout(None)[::2]), "a", NOON, noise),
    )
    expected = ask(server, **during(0, 10 * HOUR))
    raw = server.metric("fornax_query_entries_total")
    assert [gist(finding) for finding in expected["findings"]] == [("REGRESSION", "hash", {})]
    server.stop()
    run("admin", "compact", "--data", server.data)
    assert ask(server.start(), **during(0, 10 * HOUR)) == expected
    assert server.metric("fornax_query_entries_total") < raw / 2


@pytest.mark.bulk
def test_peers_share_the_work_and_change_nothing(fleet, serve, seaweed, requests):
    cluster = Cluster(serve, seaweed)
    writer = cluster.pod("writer")
    names = ["release", "sick", "leak in a pod", "renamed"]
    for half in (slice(0, None, 2), slice(1, None, 2)):  # so each service has two slices
        series = [one for name in names for one in fields(requests[name])[1][half]]
        send(writer, b"".join(field(1, one) for one in series))
        writer.restart()
    for pod in cluster.queriers():
        for name in names:
            assert ask(pod, name) == ask(fleet, name)
        assert 0 < pod.metric(SHARES) == pod.metric(SHARES, outcome="answered"), pod.log


@pytest.mark.bulk
def test_a_service_of_many_pods_is_read_in_parts(server):
    old = [Instance(f"old{i}", {"version": "a"}, ends=0.5) for i in range(110)]
    new = [Instance(f"new{i}", {"version": "b"}, born=0.5) for i in range(110)]

    def plot(stacks, pod, when):
        sick = times(4, "sort", lambda pod, when: pod.name == "new77")
        few = {stack: share for stack, share in stacks.items() if ";cart;" in stack}
        return sick(times(1.2, "hash", later)(few, pod, when), pod, when)

    send(server, tell(Story(plot, pods=old + new), "large", NOON, NOISE))
    answer = ask(server)
    assert [(*gist(f), f["instances"]) for f in answer["findings"]] == [
        ("REGRESSION", "hash", {"version": "b"}, 110),
        ("OUTLIER", "sort", {"pod": "new77"}, 1),
    ]


def test_what_is_over_says_so_and_passes_the_gate(server):
    turns = [("a", "1", 0, 0.25), ("b", "2", 0.25, 0.5), ("c", "1", 0.5, 1)]
    pods = [Instance(f"{n}{i}", {"version": v}, a, b) for n, v, a, b in turns for i in range(2)]
    story = Story(times(2, "hash", lambda pod, when: pod.name[0] == "b"), pods=pods)
    send(server, tell(story, "rolled back", NOON, NOISE))
    (finding,) = ask(server)["findings"]
    assert int(finding["until"]) == pytest.approx(NOON + 20 * MINUTE, abs=MINUTE)
    told = ["findings", "--url", server.url, "--from", RANGE["start"], "--fail", "--until"]
    assert "  Over: from " in run(*told, RANGE["end"]).stdout
    assert "  Since " in run(*told, NOON + 22 * MINUTE, status=3).stdout


def test_the_end_of_a_long_range_is_looked_at_closely(server):
    noise = Noise(minutes=200, samples=1000)
    recent = Story(times(2, "hash", lambda pod, when: when > 0.96), pods=[Instance("a")])
    lives = [Instance(f"p{i}", born=i / 8, ends=(i + 1) / 8) for i in range(8)]
    send(server, tell(recent, "recent", NOON, noise))
    send(server, tell(dataclasses.replace(STORIES["crash loop"], pods=lives), "brief", NOON, noise))
    assert gists(server, **during(0, 4 * HOUR)) == [
        ("LEAK", "keep", {"pod": "p7"}),
        ("REGRESSION", "hash", {}),
    ]


def test_a_service_whose_sum_overflows_fails_alone(server, requests):
    send(server, requests["step"])
    push_pods(server, [Pod("a", {"main": 1 << 59}, interval=MINUTE, type=CPU)])
    answer = ask(server)
    assert [finding["serviceName"] for finding in answer["findings"]] == ["step"]
    assert "overflows" in answer["examined"][0]["cannotTell"]


def test_profiles_of_a_part_of_the_time_stand_for_all_of_it(server):
    for time in range(0, 20 * MINUTE, MINUTE):
        values = steady(time) | {"main;serve;pay": 10**9 * (1 + (time >= 10 * MINUTE))}
        server.push(build_pprof(values, time_ms=NOON + time, duration_ms=10_000))
    answer = ask(server)
    assert answer["examined"][0]["cost"] == pytest.approx(0.97e9, rel=0.02)
    assert answer["findings"][0]["share"] == pytest.approx(1 / 9.7, rel=0.05)


def test_a_program_without_noise_is_judged(server):
    def stacks(time):
        return {"main;a": 15 * 10**9 if time > HOUR // 2 else 10**10, "main;b": 10**10}

    push_pods(server, [Pod("a", stacks, interval=MINUTE, type=CPU)])
    assert gists(server, **during()) == [("REGRESSION", "a", {})]


def test_too_little_data_cannot_tell(server):
    step = Story(times(3, "hash", later))
    send(server, tell(step, "brief", NOON, Noise(minutes=8, interval=20_000)))
    send(server, tell(step, "rare", NOON, Noise(minutes=30, interval=5 * MINUTE)))
    send(server, tell(step, "faint", NOON, Noise(minutes=40, samples=1)))
    answer = ask(server)
    assert "findings" not in answer
    assert {e["serviceName"]: e["cannotTell"] for e in answer["examined"]} == {
        "brief": "it has under 10 minutes of data",
        "rare": "it has profiles at fewer than 9 times",
        "faint": "it has too few samples, or they scatter too much",
    }
    assert ask(server, "absent") == {}


def test_tenants_are_examined_apart(serve, requests):
    server = serve("--multi-tenant")
    send(server.tenant("a"), requests["step"])
    send(server.tenant("b"), tell(STORIES["quiet"], "step", NOON, NOISE))
    assert gists(server.tenant("b")) == []
    assert "tenant" not in ask(server.tenant("a"))["findings"][0]
    both = ask(server.tenant("a|b"))
    assert [f["tenant"] for f in both["findings"]] == ["a"] and len(both["examined"]) == 2


def steady(time):
    return {f"main;serve;f{i}": 10**9 + (time * (i + 3) // MINUTE) % 7 * 10**7 for i in range(8)}


def test_labels_of_samples_make_no_instances(server):
    def labelled(time):
        slow = 2 if time > HOUR // 2 else 1
        samples = [
            Sample(stack, value, {"route": stack[-1]}) for stack, value in steady(time).items()
        ]
        return [*samples, Sample("main;serve;pay", slow * 10**9, {"route": "pay"})]

    push_pods(server, [Pod(name, labelled, interval=MINUTE, type=CPU) for name in "ab"])
    answer = ask(server, **during())
    assert [gist(finding) for finding in answer["findings"]] == [("REGRESSION", "pay", {})]
    assert answer["examined"][0]["instances"] == 2 and answer["examined"][0]["profiles"] == "120"
    assert answer["findings"][0]["cost"] == pytest.approx(2e9 / 60, rel=0.01)


def test_gos_preemption_belongs_to_the_function_that_it_interrupted(server):
    def busy_machine(time):
        stacks = steady(time)
        taken = {f"{s};runtime.asyncPreempt": v // 4 for s, v in stacks.items() if time > HOUR // 2}
        return {s: v - taken.get(f"{s};runtime.asyncPreempt", 0) for s, v in stacks.items()} | taken

    push_pods(server, [Pod("a", busy_machine, interval=MINUTE, type=CPU)])
    assert gists(server, **during()) == []


def test_waiting_is_left_out_of_wall_time(server):
    def wall(factor, load):
        def stacks(time):
            work = {s: v * (load if time > HOUR // 2 else 1) for s, v in steady(time).items()}
            work["main;serve;f0"] = round(
                work["main;serve;f0"] * (factor if time > HOUR // 2 else 1)
            )
            return work | {"main;rest": 60 * 10**9 - sum(work.values())}

        return stacks

    kind = {"interval": MINUTE, "type": "wall:wall:nanoseconds:wall:nanoseconds"}
    pods = [Pod("a", wall(1, 3), service="busier", **kind), Pod("a", wall(2, 1), **kind)]
    pods.append(Pod("a", wall(1.4, 1), service="under 1%", **kind))
    push_pods(server, pods)
    found = ask(server, **during())["findings"]
    assert [(f["serviceName"], *gist(f)) for f in found] == [("app", "REGRESSION", "f0", {})]


def test_contention_must_change_drastically(server):
    def waits(factor):
        return lambda time: (
            steady(time) | {"main;serve;lock": 10**9 * (factor if time > HOUR // 2 else 1)}
        )

    kind = {"interval": MINUTE, "type": "mutex:delay:nanoseconds:contentions:count"}
    push_pods(server, [Pod("a", waits(n), service=f"times {n}", **kind) for n in (2, 9)])
    assert [f["serviceName"] for f in ask(server, **during())["findings"]] == ["times 9"]


def test_twin_types_give_a_cause_once(server):
    types = [("samples", "count"), ("cpu", "nanoseconds")]
    for time in range(0, 20 * MINUTE, MINUTE):
        values = steady(time) | {"main;serve;pay": 10**9 * (1 + (time >= 10 * MINUTE))}
        samples = {stack: [value // 10**7, value] for stack, value in values.items()}
        server.push(build_pprof(samples, types=types, time_ms=NOON + time, duration_ms=MINUTE))
    answer = ask(server)
    assert [f["profileTypeID"] for f in answer["findings"]] == [CPU] and len(
        answer["examined"]
    ) == 2
    counted = CPU.replace("cpu:nanoseconds", "samples:count", 1)
    assert gists(server, profile_type=counted) == [("REGRESSION", "pay", {})]


@pytest.mark.parametrize(
    ("fault", "part"),
    [
        ({"limit": -2}, "limit"),
        ({"profileTypeID": "cpu"}, "profile_typeID"),
        ({"labelSelector": "{"}, "label_selector"),
        ({"start": 0}, "time range"),
    ],
)
def test_a_bad_field(fleet, fault, part):
    with pytest.raises(RpcError, match=f"invalid_argument.*{part}"):
        ask(fleet, **fault)
