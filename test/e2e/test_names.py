"""Names and addresses, and the parts of a pprof that decide which frames it has."""

import gzip
import json
import re
import string
import subprocess
from collections import Counter

import pytest

from harness import CPU, DATA, folded_stacks, go_pprof, need, now_ms, run
from harness.wire import field, fields, message
from otlp_writer import Request
from transport import PUSH
from uploads import stored


class Pprof:
    """Each sample gets locations and functions of its own."""

    def __init__(self):
        self.strings = [""]
        self.parts = [field(1, message(self.string("cpu"), self.string("nanoseconds")))]
        self.parts.append(field(11, message(1, 2)))

    def string(self, text):
        if text not in self.strings:
            self.strings.append(text)
        return self.strings.index(text)

    def add(self, table, *values, more=b""):
        self.parts.append(field(table, message(len(self.parts), *values) + more))
        return len(self.parts) - 1

    def mapping(self, start, offset=0x1000, file="/bin/shop", has_functions=False):
        names = self.string(file), self.string("abc123" if file else "")
        return self.add(3, start, start + 0x4000, offset, *names, has_functions)

    def function(self, name, system="", file="", start_line=0):
        return self.add(5, *map(self.string, (name, system, file)), start_line)

    def location(self, *functions, mapping=0, address=0, line=1):
        lines = b"".join(field(4, message(f, line)) for f in functions[::-1])
        return self.add(4, mapping, address, more=lines)

    def sample(self, *locations, value=1):
        self.parts.append(
            field(2, b"".join(field(1, n) for n in locations[::-1]) + field(2, value))
        )

    def stack(self, text, value=1):
        """Root first; `a+b` is one location, in which b is inlined."""
        frames = [[self.function(n, n) for n in frame.split("+")] for frame in text.split(";")]
        self.sample(*(self.location(*frame) for frame in frames), value=value)

    def build(self, drop="", keep=""):
        more = field(7, self.string(drop)) + field(8, self.string(keep))
        return b"".join([*self.parts, more, *(field(6, text) for text in self.strings)])


def converted(data):
    return folded_stacks(run("convert", "-", "--to", "folded", stdin=data).stdout)


def exported(data, tmp_path):
    """The strings and the fields of the pprof that convert makes of it."""
    run("convert", "-", "--to", "pprof", "-o", tmp_path / "out.pb.gz", stdin=data)
    profile = fields(gzip.decompress((tmp_path / "out.pb.gz").read_bytes()))
    return [text.decode() for text in profile[6]], profile


def traces_of_go_tool_pprof(file):
    text = subprocess.check_output([go_pprof(), "-traces", file], text=True)
    return Counter(
        ";".join(line[10:].strip().removesuffix(" (inline)") for line in trace.splitlines()[::-1])
        for trace in re.split(r"-+\+-+\n", text)[1:-1]
    )


def case(name):
    return (DATA / f"cases/{name}.pb.gz").read_bytes()


@pytest.mark.parametrize("name", ["missing-mapping", "system-name", "drop-frames"])
def test_named_frames_are_those_of_go_tool_pprof(name):
    assert converted(case(name)) == {"main;load": 700, "main;save": 300}


def test_a_dangling_id_costs_only_itself():
    p = Pprof()
    main = p.function("main")
    p.sample(p.location(main), 999, p.location(p.function("a")))
    p.sample(p.location(main, 999), p.location(999, address=0x40), value=2)
    p.sample(p.location(main), p.location(), value=4)
    assert converted(p.build()) == {
        "main;unknown!0x0;a": 1,
        "main;unknown!0x40": 2,
        "main;unknown!0x0": 4,
    }


def test_drop_frames_and_demangling_agree_with_go_tool_pprof(tmp_path):
    p = Pprof()
    stacks = {
        "main;malloc;inner;malloc": "main",
        "malloc;start;work;malloc": "malloc;start;work",
        "main;load+malloc+inner;deep": "main;load",
        "main;tc_keep;tc_new": "main;tc_keep",
        "main;my_malloc": "main;my_malloc",
        "main;_ZNSt6vectorIiSaIiEE9push_backERKi;_Znwm;brk": "main;std::vector::push_back",
        "main;save;.tc_free(void*);brk": "main;save",
        "main;_RINvC4shop5applyhE": "main;shop::apply::<>",
    }
    for stack in stacks:
        p.stack(stack)
    file = tmp_path / "in.pb"
    file.write_bytes(p.build(drop="malloc|tc_.*|operator new", keep="tc_keep"))
    assert converted(file.read_bytes()) == dict.fromkeys(stacks.values(), 1)

    assert traces_of_go_tool_pprof(file) == converted(file.read_bytes())
    assert converted(p.build(drop="malloc|("))["main;malloc;inner;malloc"] == 1


def push_all(client, service, profiles):
    labels = [message("__name__", "process_cpu"), message("service_name", service)]
    parts = [field(1, label) for label in labels] + [field(2, field(1, p)) for p in profiles]
    headers = {"Content-Type": "application/proto"}
    return client.request("POST", PUSH, field(1, b"".join(parts)), headers=headers)


def one_stack(stack, **patterns):
    p = Pprof()
    p.stack(stack)
    return p.build(**patterns)


@pytest.mark.parametrize("name", ["drop", "keep"])
@pytest.mark.parametrize(
    "pattern",
    [r"\pL{200}", "(?:.?){1000}", "[^a]{1000}" * 20, "a{2}" * 33, "ab|" * 3000],
    ids=["class", "repeat", "repeats", "many", "long"],
)
def test_a_costly_pattern_is_refused(name, pattern):
    profile = one_stack("main;a", **{"drop": "a", name: pattern})
    refusal = run("convert", "-", stdin=profile, status=1).stderr
    assert f"{name}_frames: the pattern is too costly" in refusal


def test_many_profiles_may_each_have_a_long_pattern(shared):
    drop = "|".join(f"(::)?{n * 7919:x}_alloc(_[a-z]+)?|Pool{n}::.*" for n in range(60))
    assert len(drop) > 2048
    profile = one_stack("main;Pool7::get;Pool59::get;brk", drop=drop, keep="Pool7::.*")
    assert push_all(shared, "pruned", [profile] * 500).status == 200
    assert stored(shared, "pruned") == {CPU: {"main;Pool7::get": 500}}


def slow_symbol():
    """Each level refers twice to the one before, down to a path that is parsed but not printed."""
    digits = string.digits + string.ascii_letters
    text, before = "INvC1a1f", 8
    text += "MINtC1a1b" + "FG9_Eu" * 100 + "Eu"
    for _ in range(20):
        back = f"B{digits[(before - 1) // 62]}{digits[(before - 1) % 62]}_"
        text, before = f"{text}T{back}{back}E", len(text)
    return f"_R{text}E"


@pytest.mark.parametrize(
    ("stack", "drop", "work"),
    [(f"{3**600:b}", ".*1.{100}x", "drop_frames"), (slow_symbol(), "", "demangling")],
    ids=["pattern", "symbol"],
)
def test_the_profiles_of_a_request_share_their_time(shared, stack, drop, work):
    profile = one_stack(stack, drop=drop)
    assert push_all(shared, "one", [profile]).status == 200
    reply = push_all(shared, work, [profile] * 2000)
    assert reply.status == 400 and work in reply.text and "takes far longer" in reply.text
    assert not stored(shared, work)


def test_any_format_is_demangled_and_keeps_its_symbols(tmp_path):
    assert converted(case("mangled")) == {"main;Cart::add": 7}
    folded = (
        b"main;_ZN4Cart3addEi 7\nmain;_ZN4Cart3addEd 1\nmain;_ZN4shop3tax17h0123456789abcdefE 2\n"
    )
    assert converted(folded) == {"main;Cart::add": 8, "main;shop::tax": 2}
    p = Pprof()
    p.sample(p.location(p.function("_ZN4Cart3addEi"), p.function("", "_ZN4Cart3addEd")))
    for data in (folded, p.build()):
        strings, profile = exported(data, tmp_path)
        names = {(strings[f[2][0]], strings[f[3][0]]) for f in map(fields, profile[5])}
        assert names >= {("Cart::add", "_ZN4Cart3addEi"), ("Cart::add", "_ZN4Cart3addEd")}


def test_anonymous_functions_get_their_place():
    p = Pprof()
    shared_by_two = p.function("(anonymous)", file="cart.js")
    p.sample(p.location(shared_by_two, line=10))
    p.sample(p.location(shared_by_two, line=30))
    for line in (21, 22):
        p.sample(p.location(p.function("<anonymous>", file="tax.js", start_line=20), line=line))
    p.sample(p.location(p.function("", file="a.mjs"), line=5))
    p.sample(p.location(p.function("(anonymous:L#1:C#1)", file="b.js")))
    p.sample(p.location(p.function("(anonymous:L#1:C#900)", file="b.js")))
    of_the_sdk = "./app.js:(anonymous:L#26:C#13):26"
    p.sample(p.location(p.function(of_the_sdk, "(anonymous:L#26:C#13)", "/srv/app.js")))
    p.sample(p.location(p.function("(anonymous)")))
    assert converted(p.build()) == {
        "(anonymous) cart.js:10": 1,
        "(anonymous) cart.js:30": 1,
        "(anonymous) tax.js:20": 2,
        "(anonymous) a.mjs:5": 1,
        "(anonymous) b.js:1": 1,
        "(anonymous) b.js:1:900": 1,
        of_the_sdk: 1,
        "(anonymous)": 1,
    }


def test_one_binary_at_two_addresses_merges(shared):
    files = [DATA / f"cases/aslr-{run_}.pb.gz" for run_ in "ab"]
    assert run("convert", *files, "--to", "folded").stdout == "shop!0x1234 10\n"
    for pod, start in [("a", 0x55D000001000), ("b", 0x7F3000005000)]:
        p = Pprof()
        p.sample(p.location(mapping=p.mapping(start), address=start + 0x234))
        shared.push(p.build(), "pods", {"pod": pod})
    assert stored(shared, "pods") == {CPU: {"shop!0x1234": 2}}


def test_otlp_gets_the_same_names_and_addresses(shared):
    request = Request()
    for start in (0x55D000001000, 0x7F3000005000):
        bounds = {"memoryStart": start, "memoryLimit": start + 0x4000, "fileOffset": 0x1000}
        file = {"filenameStrindex": request.index("string", "shop")}
        native = {"mappingIndex": request.index("mapping", bounds | file), "address": start + 0x234}
        names = {"nameStrindex": "<anonymous>", "filenameStrindex": "cart.js"}
        script = request.index(
            "function", {k: request.index("string", v) for k, v in names.items()}
        )
        frames = [native, {"lines": [{"functionIndex": script, "line": 10}]}]
        locations = [*(request.index("location", f) for f in frames), request.location("_Z3runv")]
        stack = request.index("stack", {"locationIndices": locations})
        resource = {"service.name": "otlp", "pid": start}
        request.add([{"stackIndex": stack, "values": [1]}], resource, time_ms=now_ms())
    body, headers = json.dumps(request.message).encode(), {"Content-Type": "application/json"}
    assert shared.request("POST", "/v1development/profiles", body, headers=headers).status == 200
    assert stored(shared, "otlp") == {CPU: {"run;(anonymous) cart.js:10;shop!0x1234": 2000}}


def test_an_address_without_a_name_keeps_what_a_symbolizer_needs(tmp_path):
    p = Pprof()
    partly = p.mapping(0x401000, has_functions=True)
    main = p.location(p.function("main"), mapping=partly, address=0x401010)
    p.sample(main, p.location(mapping=partly, address=0x401110))
    p.sample(p.location(mapping=p.mapping(0x9000, file=""), address=0x9010))
    p.sample(p.location(mapping=p.mapping(0x7000, file="other"), address=0x20))
    assert set(converted(p.build())) == {"main;shop!0x1110", "unknown!0x9010", "other!0x20"}

    strings, profile = exported(p.build(), tmp_path)
    [number] = [at[2] for at in map(fields, profile[4]) if at[3] == [0x1110]]
    [mapping] = [m for m in map(fields, profile[3]) if m[1] == number]
    assert mapping[2] + mapping[3] + mapping[4] == [0x1000, 0x5000, 0x1000]
    assert (strings[mapping[6][0]], mapping[7]) == ("abc123", [])


@pytest.mark.parametrize("code", ["separate-code", "noseparate-code"])  # the latter is at offset 0
@pytest.mark.parametrize(("kind", "base"), [("-pie", 0x55D000000000), ("-no-pie", 0)])
def test_go_tool_pprof_can_symbolize_what_is_written(tmp_path, kind, base, code):
    program, written = tmp_path / "shop", tmp_path / "out.pb.gz"
    source = "int tax(int n) { return n / 5; }\nint main(int n, char **v) { return tax(n); }\n"
    flags = ["-g", "-O0", "-fPIE", kind, "-z", code, "-Wl,--build-id=0xabc123"]
    subprocess.check_output([need("cc"), *flags, "-xc", "-", "-o", program], input=source.encode())
    symbols = subprocess.check_output([need("nm"), program], text=True)
    addresses = {name: int(at, 16) for at, name in re.findall(r"(\w+) T (\w+)", symbols)}
    segments = subprocess.check_output([need("readelf"), "-lW", program], text=True)
    offset, start = (int(n, 16) for n in re.search(r"LOAD +(\w+) (\w+) .*R E", segments).groups())
    p = Pprof()
    mapping = p.mapping(base + start, offset, str(program))
    p.sample(*(p.location(mapping=mapping, address=base + addresses[n]) for n in ("main", "tax")))
    run("convert", "-", "-o", written, stdin=p.build())
    assert traces_of_go_tool_pprof(written) == {"main;tax": 1}
