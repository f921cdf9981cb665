"""The formats FUNCTIONS and FUNCTION_TREE, asked for as Profiles Drilldown asks."""

import itertools
import random
from collections import Counter

import pytest

import test_inferred
from harness import CPU, RpcError, Sample, build_pprof, flamegraph_stacks
from harness.wire import field, fields, message
from query_data import END, MEMORY, SPAN_A, START, T0, call_site, load, push_all, selection
from transport import PROTO

MERGE = "SelectMergeStacktraces"
NAMES = ["f", "g", "other", "é<"]
SEEDS = range(12)


def random_stacks(seed):
    """Few names, so that they recur and chains overlap, and small values, so that they tie."""
    rng, stacks = random.Random(seed), Counter()
    for _ in range(rng.randrange(1, 25)):
        stack = rng.choices(NAMES[: 2 + seed % 3], k=rng.randrange(0, 12))
        stacks[tuple(stack)] += rng.randrange(1, 4)
    return stacks


def push(server, service, stacks):
    samples = [Sample(list(stack), value) for stack, value in stacks.items()]
    server.push(build_pprof(samples, time_ms=T0 + 5_000), service)


def of(service, **more):
    return selection(f'{{service_name="{service}"}}', **more)


@pytest.fixture(scope="module")
def api(module_serve):
    server = module_serve()
    load(server)
    push(server, "example", {("main", "f", "f"): 100, ("main", "f", "g"): 20})
    for seed in SEEDS:
        push(server, str(seed), random_stacks(seed))
    return server


def table(limit=0):
    return {
        "format": "PROFILE_FORMAT_FUNCTIONS",
        "formatOptions": {"functions": {"limit": str(limit)}},
    }


def tree(kind, direction, depth=None):
    options = {
        "selection": f"FUNCTION_TREE_SELECTION_{kind}",
        "direction": f"FUNCTION_TREE_DIRECTION_{direction}",
        **({} if depth is None else {"maxDepth": depth}),
    }
    return {"format": "PROFILE_FORMAT_FUNCTION_TREE", "formatOptions": {"functionTree": options}}


def at(*names):
    return {"stackTraceSelector": call_site(*names)}


# The naive model. It gives the JSON that the server must give.


def as_json(**members):
    return {k: str(v) if type(v) is int else v for k, v in members.items() if v}


def model_tables(sides, limit):
    def cost(stacks, name):
        own = sum(value for stack, value in stacks.items() if stack[-1:] == (name,))
        return own, sum(value for stack, value in stacks.items() if name in stack)

    def rank(name):
        selves, totals = zip(*(cost(stacks, name) for stacks in sides), strict=True)
        return -max(selves), -max(totals), name

    def row(stacks, name):
        own, total = cost(stacks, name)
        return as_json(name=name, total=total, self=own)

    names = sorted({name for stacks in sides for stack in stacks for name in stack}, key=rank)
    return [
        as_json(
            functions=[row(stacks, name) for name in names[: limit or None]],
            total=sum(stacks.values()),
            totalFunctions=len(names),
        )
        for stacks in sides
    ]


def model_node(name, rests, depth):
    """A rest is what follows the node, its value, and the self that it gives to its last node."""
    children = [
        model_node(child, [(r[1:], *more) for r, *more in rests if r[:1] == (child,)], depth - 1)
        for child in sorted({rest[0] for rest, _, _ in rests if rest and depth})
    ]
    return as_json(
        name=name,
        total=sum(value for _, value, _ in rests),
        self=sum(own for rest, _, own in rests if not rest),
        children=sorted(children, key=lambda child: -int(child["total"])),
        hasChildren=any(rest for rest, _, _ in rests),
    )


def model_trees(stacks, kind, direction, depth, site):
    found = [
        (stack[:i], stack[i + len(site) :], value)
        for stack, value in stacks.items()
        for i in (range(len(stack)) if kind == "FUNCTION_CHAIN" else [0])
        if stack[i : i + len(site)] == site
    ]
    trees = {"callers": {}, "callees": {}}
    if found:
        callees = model_node("".join(site[-1:]), [(rest, v, v) for _, rest, v in found], depth)
        callers = model_node("".join(site[:1]), [(up[::-1], v, 0) for up, _, v in found], depth)
        callers |= {"self": callees["self"]} if len(site) == 1 and "self" in callees else {}
        trees = {"callers": {"root": callers}, "callees": {"root": callees}}
    return {key: one for key, one in trees.items() if direction in (key.upper(), "BOTH")}


def beginning_with(stacks, site):
    return {stack: value for stack, value in stacks.items() if stack[: len(site)] == site}


def random_site(rng, stacks, kind):
    """Mostly a part of a stack, and sometimes one that nothing has."""
    stack = rng.choice(list(stacks)) + (rng.choice([*NAMES, "absent"]),)
    first = rng.randrange(len(stack)) if kind == "FUNCTION_CHAIN" else 0
    return stack[first : first + rng.randrange(kind == "FUNCTION_CHAIN", 7)]


@pytest.mark.parametrize("seed", SEEDS)
def test_tables_agree_with_the_model(api, seed):
    rng, other = random.Random(seed), (seed + 1) % len(SEEDS)
    stacks = random_stacks(seed)
    for limit in range(5):
        site = random_site(rng, stacks, "ROOT_PATH")[: limit % 3]
        left = of(seed, **at(*site), **table(limit))
        sides = [beginning_with(stacks, site), random_stacks(other)]
        assert api.call(MERGE, left) == {"functions": model_tables(sides[:1], limit)[0]}
        both = dict(zip(["left", "right"], model_tables(sides, limit), strict=True))
        assert api.call("Diff", {"left": left, "right": of(other)}) == {"functions": both}


@pytest.mark.parametrize("seed", SEEDS)
def test_trees_agree_with_the_model(api, seed):
    """Hiding a name leaves the server a tree in which paths repeat."""
    rng, other = random.Random(seed), (seed + 1) % len(SEEDS)
    for turn in range(30):
        hidden, stacks = "g" if turn % 3 == 0 else "", Counter()
        for stack, value in random_stacks(seed).items():
            stacks[tuple(name for name in stack if name != hidden)] += value
        kind = rng.choice(["ROOT_PATH", "FUNCTION_CHAIN", "FUNCTION_CHAIN"])
        direction = "CALLEES" if kind == "ROOT_PATH" else rng.choice(["CALLEES", "CALLERS", "BOTH"])
        sites = [random_site(rng, stacks, kind)[: 1 if direction == "BOTH" else None] for _ in "lr"]
        depth = rng.choice([None, 0, 2, 3, 128])
        asked = kind, direction, 1 if depth is None else depth
        left = of(seed, view={"hide": hidden}, **at(*sites[0]), **tree(kind, direction, depth))
        expected = model_trees(stacks, *asked, sites[0])
        assert api.call(MERGE, left) == {"functionTree": expected}, left
        both = {"left": expected, "right": model_trees(random_stacks(other), *asked, sites[1])}
        request = {"left": left, "right": of(other, **at(*sites[1]))}
        assert api.call("Diff", request) == {"functionTree": both}, request


def test_every_short_chain_of_two_names(api):
    """Each way in which a search can have to fall back."""
    stacks = {stack: 1 + stack.count("f") for stack in itertools.product("fg", repeat=8)}
    push(api, "binary", stacks)
    for site in (s for length in range(1, 7) for s in itertools.product("fg", repeat=length)):
        answer = api.call(MERGE, of("binary", **at(*site), **tree("FUNCTION_CHAIN", "CALLERS")))
        assert answer["functionTree"] == model_trees(stacks, "FUNCTION_CHAIN", "CALLERS", 1, site)


def test_a_row_counts_a_sample_once_and_a_chain_each_occurrence(api):
    rows = api.call(MERGE, of("example", **table()))["functions"]["functions"]
    assert rows[0] == {"name": "f", "total": "120", "self": "100"}
    trees = api.call(MERGE, of("example", **at("f"), **tree("FUNCTION_CHAIN", "BOTH")))
    root = {"name": "f", "total": "220", "self": "100", "hasChildren": True}
    callers = [{"name": "main", "total": "120"}, {"name": "f", "total": "100", "hasChildren": True}]
    callees = [
        {"name": "f", "total": "100", "self": "100"},
        {"name": "g", "total": "20", "self": "20"},
    ]
    assert trees["functionTree"] == {
        "callers": {"root": {**root, "children": callers}},
        "callees": {"root": {**root, "children": callees}},
    }


def test_no_data_gives_every_message_empty(api):
    around = of("nobody", **at("f"), **tree("FUNCTION_CHAIN", "BOTH"))
    empty = {"callers": {}, "callees": {}}
    for request, key, one in [
        (of("nobody", **table()), "functions", {}),
        (of("nobody", **tree("ROOT_PATH", "CALLEES")), "functionTree", {"callees": {}}),
        (around, "functionTree", empty),
    ]:
        assert api.call(MERGE, request) == {key: one}
        both = api.call("Diff", {"left": request, "right": request})
        assert both == {key: {"left": one, "right": one}}


def in_protobuf(api, service, form, options, site):
    stacks = b"".join(field(1, field(1, name)) for name in site)
    request = message(CPU, f'{{service_name="{service}"}}', START, END)
    request += field(6, form) + field(7, stacks) + field(12, options)
    reply = api.request("POST", f"/querier.v1.QuerierService/{MERGE}", request, headers=PROTO)
    assert reply.status == 200, reply.text
    return fields(reply.body)


def test_the_numbers_of_fields_and_enums(api):
    answer = in_protobuf(api, "example", 5, field(2, field(1, 1)), [])
    assert answer == {6: [message(message("f", 120, 100), 120, 3)]}
    answer = in_protobuf(api, "example", 6, field(1, message(2, 2, 0)), ["f"])
    assert answer == {7: [field(1, field(1, message("f", 220, 100) + field(5, 1)))]}
    assert in_protobuf(api, "example", 6, field(1, message(1, 1)), ["f"]) == {7: [field(2, b"")]}


def test_depth_128_in_json_and_in_protobuf(api):
    names = [f"f{i}" for i in range(140)]
    push(api, "deep", {tuple(names): 7})
    trees = api.call(MERGE, of("deep", **at("f0"), **tree("FUNCTION_CHAIN", "CALLEES", 128)))
    node = trees["functionTree"]["callees"]["root"]
    answer = in_protobuf(api, "deep", 6, field(1, message(1, 2, 128)), ["f0"])
    packed = fields(fields(fields(answer[7][0])[2][0])[1][0])
    for name in names[:128]:
        assert (node["name"], packed[1]) == (name, [name.encode()])
        (node,), packed = node["children"], fields(*packed[4])
    assert node == {"name": "f128", "total": "7", "hasChildren": True}
    assert packed == {1: [b"f128"], 2: [7], 5: [1]}


def stacks_of(node, above=()):
    path = (*above, node["name"]) if "name" in node else above
    stacks = {";".join(path): int(node["self"])} if "self" in node else {}
    for child in node.get("children", []):
        stacks |= stacks_of(child, path)
    return stacks


@pytest.fixture(scope="module")
def more_data(api):
    api.push(test_inferred.profile(), "cut")
    heap = {"types": [("inuse_space", "bytes")], "period_type": ("space", "bytes")}
    heaps = [
        build_pprof({"main;cache": 10 * i}, time_ms=T0 + i * 10_000, **heap) for i in (1, 2, 3)
    ]
    push_all(api, [({"__name__": "memory", "service_name": "heaps"}, one) for one in heaps])


@pytest.mark.parametrize(
    "asked",
    [
        of("shop", view={"focus": "work", "hide": "main"}),
        of("shop", view={"invert": True}),
        of("shop", view={"middleOut": "hash"}),
        of("shop", stackTraceSelector={"frameFilter": {"excludeFunctionNames": ["hash"]}}),
        of("traced", spanSelector=[SPAN_A]),
        of("heaps", profileTypeID=MEMORY),
        of("heaps", profileTypeID=MEMORY, sumSnapshots=True),
        of("cut"),
        of("cut", view={"asRecorded": True}),
    ],
)
def test_the_numbers_are_those_of_the_other_methods(api, more_data, asked):
    drawn = flamegraph_stacks(api.call(MERGE, asked)["flamegraph"])
    whole = api.call(MERGE, asked | tree("ROOT_PATH", "CALLEES", 128))["functionTree"]
    assert stacks_of(whole["callees"]["root"]) == drawn != {}
    rows = api.call("SelectFunctions", {**asked, "limit": -1})["functions"]
    for row in rows:
        del row["divisor"]
    assert api.call(MERGE, asked | table())["functions"]["functions"] == rows
    both = api.call("Diff", {"left": asked | table(), "right": asked})["functions"]
    assert both["left"]["functions"] == both["right"]["functions"] == rows


def test_inverting_turns_a_path_and_not_a_chain(api):
    inverted = of("shop", view={"invert": True}, **at("hash"))
    path = api.call(MERGE, inverted | tree("ROOT_PATH", "CALLEES", 9))["functionTree"]
    assert stacks_of(path["callees"]["root"]) == {"hash;work;main": 5}
    chain = tree("FUNCTION_CHAIN", "BOTH", 9) | at("work")
    assert api.call(MERGE, inverted | chain) == api.call(MERGE, of("shop") | chain)


def test_a_tree_tells_what_is_inferred(api, more_data):
    trees = api.call(MERGE, of("cut", **at("lib.f00"), **tree("FUNCTION_CHAIN", "CALLERS")))
    caller = {"name": "lib.enter", "total": "100", "inferred": "90", "hasChildren": True}
    root = {"name": "lib.f00", "total": "100", "hasChildren": True, "children": [caller]}
    assert trees["functionTree"] == {"callers": {"root": root}}


@pytest.mark.parametrize(
    ("site", "total", "selves", "drawn"),
    [([], 100, 100, 100), (["runtime.main"], 100, 10, 100), (["lib.f00"], 90, 90, 0)],
)
def test_the_rows_of_repaired_stacks_stay_within_the_total(
    api, more_data, site, total, selves, drawn
):
    """A stack counts if it begins with the site as recorded or as repaired."""
    answer = api.call(MERGE, of("cut", **at(*site), **table()))["functions"]
    rows = [
        [int(row.get(k, 0)) for k in ("self", "total", "inferred")] for row in answer["functions"]
    ]
    assert int(answer["total"]) == total == max(measured + more for _, measured, more in rows)
    assert sum(own for own, _, _ in rows) == selves
    trees = api.call(MERGE, of("cut", **at(*site), **tree("ROOT_PATH", "CALLEES")))["functionTree"]
    assert int(trees["callees"].get("root", {}).get("total", 0)) == drawn


def assert_refused(api, method, request, part, code="invalid_argument"):
    with pytest.raises(RpcError, match=part) as refusal:
        api.call(method, request)
    assert refusal.value.code == code
    return refusal.value


def numbered(**options):
    return {"format": 6, "formatOptions": {"functionTree": options}}


PATH = tree("ROOT_PATH", "CALLEES")


@pytest.mark.parametrize(
    ("asked", "part"),
    [
        (table() | {"maxNodes": 0}, "max_nodes"),
        (PATH | {"maxNodes": 10}, "max_nodes"),
        (table() | {"stackTraceSelector": {"goPgo": {}}}, "go_pgo"),
        (PATH | {"stackTraceSelector": {"goPgo": {}}}, "go_pgo"),
        (table() | at("main", ""), "empty name"),
        (PATH | at(""), "empty name"),
        (table(-1), "limit is -1"),
        (tree("ROOT_PATH", "CALLEES", -1), "max_depth"),
        (tree("ROOT_PATH", "CALLEES", 129), "max_depth"),
        ({"format": 6}, "direction and selection"),
        (numbered(direction=1), "direction and selection"),
        (numbered(selection=1), "direction and selection"),
        (numbered(direction=4, selection=2), "direction has the unknown"),
        (numbered(direction=1, selection=3), "selection has the unknown"),
        (tree("ROOT_PATH", "UP"), "FUNCTION_TREE_DIRECTION_BOTH"),
        (tree("ROOT_PATH", "CALLERS") | at("main"), "needs the direction CALLEES"),
        (tree("ROOT_PATH", "BOTH") | at("main"), "needs the direction CALLEES"),
        (tree("FUNCTION_CHAIN", "CALLEES"), "must have a name"),
        (tree("FUNCTION_CHAIN", "BOTH"), "exactly one name"),
        (tree("FUNCTION_CHAIN", "BOTH") | at("main", "work"), "exactly one name"),
    ],
)
def test_refusals(api, asked, part):
    assert_refused(api, MERGE, selection(**asked), part)
    assert_refused(api, "Diff", {"left": selection(**asked), "right": selection()}, f"left.*{part}")


def test_refusals_of_a_diff(api):
    left = selection(**table())
    chain = selection(**at("main"), **tree("FUNCTION_CHAIN", "CALLEES"))
    for request, part in [
        ({"left": left}, "right: this side is missing"),
        ({"right": left}, "left: this side is missing"),
        ({"left": left, "right": selection(profileTypeID=MEMORY)}, "profile_typeID"),
        ({"left": left, "right": selection(maxNodes=5)}, "right: max_nodes"),
        ({"left": chain, "right": selection()}, "right: call_site"),
        ({"left": left, "right": selection(), "divisor": "DIVISOR_SHARE"}, "divisor"),
    ]:
        assert_refused(api, "Diff", request, part)


def test_only_the_chosen_format_and_the_left_side_are_read(api):
    bad = {"functions": {"limit": -1}, "functionTree": {"maxDepth": -1}}
    for good in (table(), PATH):
        mixed = good | {"formatOptions": bad | good["formatOptions"]}
        assert api.call(MERGE, selection(**mixed)) == api.call(MERGE, selection(**good))
    for left in (selection(**table()), selection(formatOptions=bad)):
        plain = api.call("Diff", {"left": left, "right": selection()})
        right = selection(format=6, formatOptions=bad)
        assert api.call("Diff", {"left": left, "right": right}) == plain
    assert api.call(MERGE, selection(format=5)) == api.call(MERGE, selection(**table()))


def test_another_draft_of_drilldown_is_told_to_fall_back(api):
    """It does so after a 501 or a flame graph, and shows any other answer as an error."""
    rows = {"format": "PROFILE_FORMAT_FUNCTIONS", "maxNodes": 16384}
    sandwich = {"format": "PROFILE_FORMAT_SANDWICH", "sandwichFunction": "work", "maxNodes": 16384}
    for asked, part in [(rows, "functions.limit"), (sandwich, "FUNCTION_TREE")]:
        assert assert_refused(api, MERGE, selection(**asked), part, "unimplemented").status == 501
    diff = api.call("Diff", {"left": selection(), "right": selection(), **rows})
    assert list(diff) == ["flamegraph"]


def test_occurrences_can_overflow(api):
    push(api, "huge", {("f", "f"): 2**62})
    around = of("huge", **at("f"), **tree("FUNCTION_CHAIN", "CALLEES"))
    assert_refused(api, MERGE, around, "overflows", "out_of_range")


@pytest.mark.bulk
@pytest.mark.parametrize(("name_length", "count", "part"), [(1, 100, "nodes"), (999, 20, "names")])
def test_a_tree_past_its_limit_is_refused(api, name_length, count, part):
    """Each of a stack's 100 occurrences starts a path that soon is its own."""
    rng, names = random.Random(1), [letter * name_length for letter in "stuvwxyz"]
    stacks = [[x for name in rng.choices(names, k=100) for x in ("f", name)] for _ in range(count)]
    push(api, part, dict.fromkeys(map(tuple, stacks), 1))
    around = of(part, **at("f"))
    too_deep = around | tree("FUNCTION_CHAIN", "CALLEES", 128)
    assert_refused(api, MERGE, too_deep, f"{part}: lower max_depth", "resource_exhausted")
    trees = api.call(MERGE, around | tree("FUNCTION_CHAIN", "CALLEES", 2))["functionTree"]
    assert trees["callees"]["root"]["total"] == str(count * 100)
