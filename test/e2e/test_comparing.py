"""With no divisor named, selections are compared per instance and second, service by service."""

import re

import pytest

from fleet_support import HEAP, HOUR, MIB, MINUTE, NOON, Pod, during, push_pods
from harness import CPU, Sample, run

CORE = 60 * 10**9  # for a minute
BEFORE, AFTER = during(0, 10 * MINUTE - 1), during(HOUR, HOUR + 20 * MINUTE - 1)


def pods(service, count, samples, after, kind=CPU):
    start, end = (HOUR, HOUR + 20 * MINUTE) if after else (0, 10 * MINUTE)
    return [Pod(f"{after}{i}", samples, start, end, MINUTE, service, kind) for i in range(count)]


def cores(**stacks):
    return {f"main;{name}": round(value * CORE) for name, value in stacks.items()}


@pytest.fixture(scope="module")
def server(module_serve):
    """A release of shop costs 10% more, on more pods. Cart is unchanged, on fewer. Idle is new."""
    server = module_serve("--multi-tenant")
    fleet = pods("shop", 2, cores(price=0.1, render=0.8, gc=0.1), False)
    fleet += pods("shop", 5, cores(price=0.2, render=0.8, gc=0.1), True)
    fleet += pods("cart", 40, cores(add=0.5, gc=0.2), False)
    fleet += pods("cart", 30, cores(add=0.5, gc=0.2), True)
    fleet += pods("idle", 50, {}, True)
    fleet += pods("shop", 2, {"main;cache": 100 * MIB, "main;leak": 10 * MIB}, False, HEAP)
    fleet += pods("shop", 5, {"main;cache": 100 * MIB, "main;leak": 30 * MIB}, True, HEAP)
    server.headers["X-Scope-OrgID"] = "fleet"
    push_pods(server, fleet)
    return server


def changes(answer):
    return {row["name"]: row.get("change", 0) for row in answer["functions"]}


EXPECTED = {"price": 1e8, "render": 0, "gc": 0, "add": 0, "main": 0}


@pytest.mark.parametrize("selector", ['{service_name="shop"}', "{}"])
def test_only_what_changed_shows_a_change(server, selector):
    answer = server.select("SelectFunctions", selector, baseline=BEFORE, **AFTER)
    assert answer["divisor"] == "DIVISOR_SERIES_SECOND"
    found = changes(answer)
    assert found == pytest.approx({name: EXPECTED[name] for name in found}, abs=1)
    price = answer["functions"][0]
    assert (price["name"], int(price["self"]), int(price["baselineSelf"])) == (
        "price",
        20 * CORE,
        2 * CORE,
    )
    assert (price["divisor"], price["baselineDivisor"]) == pytest.approx((6000, 1200))


def test_services_are_reckoned_apart_and_then_added(server):
    answer = server.select("SelectFunctions", baseline=BEFORE, orderBy=2, limit=2, **AFTER)
    price, main = answer["functions"]
    assert (price["name"], main["name"], answer["functionsTotal"]) == ("price", "main", "5")
    assert main["rates"] == pytest.approx({"total": 1.8e9, "baselineTotal": 1.7e9})
    assert (answer["coverage"]["seconds"], answer["baselineCoverage"]["seconds"]) == (
        102_000,
        25_200,
    )


def test_shares_are_still_to_be_had(server):
    shop = '{service_name="shop"}'
    answer = server.select(
        "SelectFunctions", shop, baseline=BEFORE, divisor="DIVISOR_SHARE", **AFTER
    )
    assert changes(answer)["render"] == pytest.approx(0.8 / 1.1 - 0.8)


def test_levels_are_compared_per_instance(server):
    answer = server.select("SelectFunctions", "{}", HEAP, baseline=BEFORE, **AFTER)
    assert changes(answer) == pytest.approx({"leak": 20 * MIB, "cache": 0, "main": 0}, abs=1)
    assert int(answer["total"]) == 5 * 130 * MIB


@pytest.mark.parametrize("selector", ['{service_name="shop"}', "{}"])
def test_a_drawing_gets_the_baseline_at_the_scale_of_each_service(server, selector):
    more = {"baseline": BEFORE, "divisor": "DIVISOR_SERIES_SECOND", **AFTER}
    answer = server.select("SelectCallGraph", selector, **more)
    scale = answer["scaling"]["factor"]
    ratios = {
        node["name"]: int(node["self"]) / (int(node["baselineSelf"]) * scale)
        for node in answer["callGraph"]["nodes"]
        if node["name"] != "main"
    }
    assert ratios == pytest.approx({name: 2 if name == "price" else 1 for name in ratios})
    assert answer["scaling"].get("byService", False) == (selector == "{}")
    details = server.select("SelectFunctionDetails", selector, function="gc", **more)
    assert int(details["baselineTotal"]) * details["scaling"]["factor"] == pytest.approx(
        int(details["total"])
    )
    raw = server.select("SelectCallGraph", selector, baseline=BEFORE, **AFTER)["callGraph"]
    assert int(raw["baselineTotal"]) == (20 + 280 * (selector == "{}")) * CORE


def diff(server, selector, *flags):
    times = ["--from", AFTER["start"], "--until", AFTER["end"]]
    times += ["--baseline-from", BEFORE["start"], "--baseline-until", BEFORE["end"]]
    return run(
        "query", selector, "--url", server.url, "--tenant", "fleet", "--type", CPU, *times, *flags
    ).stdout


def test_the_command_line_and_exports_compare_so_too(server):
    params = {"query": CPU + "{}", "from": AFTER["start"], "until": AFTER["end"], "format": "top"}
    params |= {"baselineFrom": BEFORE["start"], "baselineUntil": BEFORE["end"]}
    tables = [diff(server, "{}", "--to", "top"), server.get("/fornax/export", params).text]
    for table in tables:
        rows = {line.split()[-1]: line for line in table.splitlines()}
        assert "+100 ms/s" in rows["price"] and "+100.0%" in rows["price"], table
        assert not re.search(r"[-+]\d", rows["render"] + rows["add"] + rows["gc"]), table
    assert re.search(r"\+10(\.0)?%.* main", diff(server, '{service_name="shop"}', "--to", "top"))


@pytest.mark.parametrize("selector", ['{service_name="shop"}', "{}"])
def test_a_list_of_stacks_can_have_the_baseline_at_the_selections_scale(server, selector):
    sides = {"from": AFTER["start"], "until": AFTER["end"], "query": CPU + selector}
    sides |= {"baselineFrom": BEFORE["start"], "baselineUntil": BEFORE["end"]}

    def price(**more):
        text = server.get("/fornax/export", {**sides, "format": "folded", **more}).text
        return [int(value) / CORE for value in re.search(r"main;price (.*)", text)[1].split()]

    assert (price(), price(scaleBaseline="true")) == ([2, 20], [10, 20])
    assert price(scaleBaseline="true", divisor="second") == pytest.approx([4, 20])
    refused = server.get("/fornax/export", {**sides, "format": "dot", "scaleBaseline": "true"})
    assert refused.status == 400 and "folded or flamebearer" in refused.text


def test_a_name_filter_tells_what_its_matches_hold_together(server):
    def matched(names, kind=CPU, **more):
        shop = '{service_name="shop"}'
        more = {"profileTypeID": kind, "nameFilter": names, "limit": 1, **AFTER, **more}
        return int(server.select("SelectFunctions", shop, **more).get("matchedTotal", 0))

    assert matched("price|gc") == matched("price|gc", groupBy=["pod"]) == 30 * CORE
    assert matched("price|main", baseline=BEFORE) == 110 * CORE
    assert matched("leak", HEAP) == matched("leak", HEAP, groupBy=["pod"]) == 150 * MIB
    assert matched("nothing") == 0


def test_a_table_of_groups_is_ranked_by_the_change_that_it_shows(server):
    table = diff(server, "{}", "--to", "top", "--group-by", "service_name")
    first = next(line for line in table.splitlines() if "shop" in line or "cart" in line)
    assert "price" in first and "+100 ms/s" in first, table
    assert not re.search(r"-\d", "".join(line for line in table.splitlines() if "cart" in line))


def test_a_rare_label_is_compared_over_all_the_seconds_of_its_pods(server):
    def samples(every):
        def at(time):
            rare = [Sample("main;export", CORE, {"route": "export"})]
            return [Sample("main;serve", CORE, {"route": "home"})] + rare * (time % every == 0)

        return at

    client = server.tenant("routes")
    push_pods(
        client,
        pods("shop", 1, samples(10 * MINUTE), False) + pods("shop", 1, samples(2 * MINUTE), True),
    )
    answer = client.select("SelectFunctions", '{route="export"}', baseline=BEFORE, **AFTER)
    assert changes(answer)["export"] == pytest.approx(0.4e9)


def test_a_label_of_samples_is_compared_over_the_pods_that_lack_it_too(server):
    def at(exports):
        rare = [Sample("main;export", CORE, {"route": "export"})] * exports
        return lambda time: [Sample("main;serve", CORE), *rare * (time % (10 * MINUTE) == 0)]

    client = server.tenant("spread")
    before, after = pods("shop", 4, at(0), False), pods("shop", 4, at(1), True)
    before[0].samples = at(1)
    push_pods(client, before + after + pods("cart", 3, at(0), True))
    for selector, more in [('{route="export"}', {}), ("{}", {"groupBy": ["route"]})]:
        answer = client.select("SelectFunctions", selector, baseline=BEFORE, **more, **AFTER)
        assert changes(answer)["export"] == pytest.approx(0.1e9 - 0.025e9)


def test_services_of_one_name_in_two_tenants_are_reckoned_apart(server):
    busy = pods("api", 1, cores(work=1), False) + pods("api", 1, cores(work=1), True)
    push_pods(server.tenant("busy"), busy)
    push_pods(server.tenant("idle"), pods("api", 3, {}, True))
    both, more = server.tenant("busy|idle"), {"baseline": BEFORE, **AFTER}
    assert changes(both.select("SelectFunctions", **more)) == {"work": 0, "main": 0}
    graph = both.select("SelectCallGraph", divisor="DIVISOR_SERIES_SECOND", **more)["callGraph"]
    assert graph["total"] == graph["baselineTotal"]


@pytest.mark.parametrize("selector", ['{service_name="shop"}', "{}"])
def test_one_function_is_shown_beside_its_scaled_baseline(server, selector):
    def selves(*flags):
        text = diff(server, selector, "--function", "render", *flags)
        return "scaled" in text, re.findall(r"[\d.,]+ \w+", text.splitlines()[3])[:2]

    assert selves() == (True, ["4,800 s", "4,800 s"])
    assert selves("--divisor", "none") == (False, ["960 s", "4,800 s"])


@pytest.mark.parametrize("kind", [CPU, HEAP])
def test_an_export_is_no_change_from_its_own_selection(server, tmp_path, kind):
    shop, files = '{service_name="shop"}', [tmp_path / f"{n}.pb.gz" for n in range(3)]
    flags = ["--url", server.url, "--tenant", "fleet", "--type", kind]
    flags += ["--from", AFTER["start"] - 10 * MINUTE, "--until", AFTER["end"]]
    run("query", shop, *flags, "-o", files[0])
    params = {"query": kind + shop, "from": AFTER["start"], "until": AFTER["end"]}
    files[1].write_bytes(server.get("/fornax/export", {**params, "format": "pprof"}).body)
    run("convert", *files[:2], "-o", files[2])
    for file in files:
        done = run("diff", file, shop, *flags, "--to", "top")
        rows = done.stdout.splitlines()[2:]
        assert len(rows) >= 3 and not re.search(r"[-+]\d", "".join(rows)), done.stdout
        assert "shares" not in done.stderr


def test_a_series_on_the_command_line_tells_what_was_filtered_out(server):
    flags = ["--url", server.url, "--tenant", "fleet", "--type", CPU, "--ignore", "render"]
    times = ["--from", AFTER["start"], "--until", AFTER["end"]]
    done = run("query", '{service_name="shop"}', "--series", *flags, *times)
    assert re.search(r"80.0 min of 110 min .* filtered out", done.stderr), done.stderr


def test_coverage_tells_what_an_answer_rests_on(server):
    more = {"baseline": BEFORE, "view": {"ignore": "render"}, "function": "gc", **AFTER}
    for method in ("SelectFunctions", "SelectCallGraph", "SelectFunctionDetails"):
        answer = server.select(method, '{service_name="shop"}', **more)
        assert answer["coverage"] == {
            "profiles": "100",
            "series": "5",
            "firstTime": str(NOON + HOUR),
            "lastTime": str(NOON + HOUR + 19 * MINUTE),
            "seconds": 6000,
            "removed": str(80 * CORE),
        }
        assert answer["baselineCoverage"]["removed"] == str(16 * CORE)
