"""Addresses get the names that addr2line gives them, from every kind of file and every source."""

import gzip
import json
import shutil
import subprocess
from collections import Counter

import pytest

from harness import Frame, folded_stacks, need, read_pprof, run, wait_for
from native_support import (
    SOURCES,
    Map,
    addr2line,
    build_id,
    code_segment,
    debuginfod,
    expected_lines,
    names_of,
    native_pprof,
    own_addresses,
    record,
    split,
    tool,
)

CXX = ["g++", "-O2", "-gdwarf-4", SOURCES / "shop.cpp", "-lrecord"]
RUST = ["rustc", "-O", "-g", SOURCES / "mill.rs"]
FIXED = ["-Crelocation-model=static"]

# How each is built, and how its debug file is made.
PROGRAMS = {
    "shop": (CXX, []),
    "shop-fixed": ([*CXX, "-no-pie"], ["--compress-debug-sections=zlib"]),
    "shop-gold": ([*CXX, "-fuse-ld=gold", "-no-pie"], ["--compress-debug-sections=zlib-gnu"]),
    "shop-5": ([*CXX, "-gdwarf-5", "-ffunction-sections", "-Wl,--gc-sections"], []),
    "shop-joined": ([*CXX, "-Wl,-z,noseparate-code"], ["--compress-debug-sections=zstd"]),
    "mill": (RUST, []),
    "mill-fixed": ([*RUST, *FIXED], []),
}


class Built:
    """Stripped programs in `bin`, as they were in `whole`, and their debug files in `debug`."""

    def __init__(self, root):
        self.root, self.bin, self.whole, self.debug = root, *(root / n for n in ("b", "w", "d"))
        self.bin.mkdir()
        self.make(
            "librecord.so", ["gcc", "-O2", "-g", "-shared", "-fPIC", "-xc", SOURCES / "record.c.in"]
        )
        for name, (command, flags) in PROGRAMS.items():
            rpath = ("-Clink-arg=" if command[0] == "rustc" else "") + f"-Wl,-rpath,{self.bin}"
            self.make(name, [*command, f"-L{self.bin}", rpath], *flags)
        self.runs = {name: [record(self.bin / name) for _ in range(2)] for name in PROGRAMS}
        self.lines = {
            name: expected_lines([*first, *second], self.debug)
            for name, (first, second) in self.runs.items()
        }

    def make(self, name, command, *flags):
        tool(*command, "-o", self.bin / name)
        self.whole.mkdir(exist_ok=True)
        shutil.copy(self.bin / name, self.whole)
        split(self.bin / name, self.debug, *flags)

    def files(self, name):
        paths = [self.root / f"{name}.{i}.pb" for i in range(2)]
        for path, stacks in zip(paths, self.runs[name], strict=True):
            path.write_bytes(native_pprof(stacks))
        return paths

    def push(self, server):
        for name, runs in self.runs.items():
            for stacks in runs:
                server.push(native_pprof(stacks), name)

    def check(self, server):
        for name, lines in self.lines.items():
            selector = f'{{service_name="{name}"}}'
            assert alike(server.stacks(selector)) == alike(names_of(lines))
            answer = run("query", selector, "--to", "pprof", "--url", server.url, binary=True)
            assert_lines(answer.stdout, lines)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("native"))


def comparable(name):
    """Rust's names are compared by their last part: addr2line spells out their generic arguments.
    test_symbols_are_those_of_addr2line compares them whole, before demangling."""
    depth, plain = 0, ""
    for letter in name.replace("->", ""):
        depth += letter == "<"
        plain += letter if not depth else ""
        depth -= letter == ">"
    return plain.rstrip(":").rpartition("::")[2] if name.count("<") and "::" in name else name


def alike(stacks):
    return Counter({tuple(map(comparable, stack.split(";"))): n for stack, n in stacks.items()})


def assert_lines(pprof, expected):
    def tally(stacks):
        found = Counter()
        for frames, value in stacks:
            found[tuple((comparable(f.name), f.line and f.file, f.line) for f in frames)] += value
        return found

    ours = [(frames, values[0]) for frames, values in read_pprof(pprof).samples]
    assert tally(ours) == tally(expected.items())


def folded(*args, stdin=b"", **options):
    return folded_stacks(run("convert", *args, "--to", "folded", stdin=stdin, **options).stdout)


def test_the_oracle_has_inlined_calls_libraries_and_lines(built):
    stacks = names_of(built.lines["shop"])
    assert stacks["_start;main;shop::Cart::total;shop::Cart::add;shop::weigh;record;trace"] == 12
    assert stacks["_start;main;shop::(anonymous namespace)::audit;record;trace"] == 200
    assert any("mill::Mill::run" in stack for stack in names_of(built.lines["mill"]))
    leaf = next(iter(built.lines["shop"]))[-1]
    assert leaf == Frame("trace", str(SOURCES / "record.c.in"), 6)


@pytest.mark.parametrize("name", PROGRAMS)
def test_two_runs_merge_and_get_their_names(built, name):
    files = built.files(name)
    assert built.runs[name][0] != built.runs[name][1], "both were loaded at the same addresses"
    bare = folded(*files)
    assert bare == {stack: 2 * value for stack, value in folded(files[0]).items()}
    assert all("!0x" in frame for stack in bare for frame in stack.split(";"))
    done = run("convert", *files, "--symbols", built.debug, "--to", "pprof", binary=True)
    assert_lines(done.stdout, built.lines[name])
    assert done.stderr == ""


def test_uploads_name_what_came_before_them(built, server):
    built.push(server)
    assert "shop!0x" in "".join(server.stacks('{service_name="shop"}'))
    run("symbols", "upload", *built.debug.iterdir(), "--url", server.url)
    built.check(server)


def test_a_servers_folder_names_them(built, serve):
    server = serve("--symbols", built.debug)
    built.push(server)
    built.check(server)


def test_debuginfod_names_them(built, serve, tmp_path):
    with debuginfod(built.debug, tmp_path, [build_id(p) for p in built.bin.iterdir()]) as url:
        server = serve("--debuginfod-url", url)
        built.push(server)
        built.check(server)
        assert server.metric("fornax_debuginfod_requests_total") == len(PROGRAMS) + 1
        named = folded(*built.files("shop"), "--debuginfod-url", url)
        assert named == names_of(built.lines["shop"])
        # Only the flag names a server.
        bare = folded(*built.files("shop"), env={"DEBUGINFOD_URLS": url})
        assert "shop::" not in "".join(bare)


def look_up(file, addresses, *flags):
    """The frames of each, innermost first, with their symbols for names."""
    within, apart = Map(0, 0, 0, "any", build_id(file)), Map(0, 0, 0, "", "")
    profile = native_pprof([([(within, at), (apart, at)], at) for at in addresses])
    done = run("convert", "-", *flags, "--to", "pprof", stdin=profile, binary=True)
    samples = read_pprof(done.stdout, system_names=True).samples
    return {values[0]: frames[:0:-1] for frames, values in samples}


@pytest.mark.parametrize("name", ["shop", "mill"])
def test_symbols_are_those_of_addr2line(built, name):
    """At every address of C++, and at thousands in Rust's library. Padding has no names here."""
    segment = code_segment(built.bin / name)
    addresses = range(segment.address, segment.address + segment.size, 1 + segment.size // 3000)
    ours = look_up(built.bin / name, addresses, "--symbols", built.debug)
    theirs = addr2line(built.debug / f"{name}.debug", addresses)
    named = [address for address in addresses if ours[address][0].line]
    assert len(named) > 0.8 * sum(1 for frames in theirs.values() if frames[0].line) > 100
    assert {a: [f if f.line else Frame(f.name) for f in ours[a]] for a in named} == {
        address: theirs[address] for address in named
    }


def without_program_headers(source, target):
    content = bytearray(source.read_bytes())
    content[32:40], content[56:58] = bytes(8), bytes(2)
    target.write_bytes(content)


@pytest.mark.parametrize("name", ["shop", "shop-fixed", "shop-gold", "shop-joined", "mill"])
def test_each_senders_addresses_and_each_form_of_file(built, name, tmp_path):
    """The eBPF profiler gives the file's own addresses, and parca's agent no ranges either. Alloy's
    files have no program headers, and eu-strip's have the program's."""
    stacks = [
        ([p for p in stack if p[0].file.endswith(name)], n) for stack, n in built.runs[name][0]
    ]
    own = own_addresses(stacks)
    within, address = next(iter(own))
    shift = own[within, address] - address
    ebpf = within._replace(start=within.start + shift, limit=within.limit + shift, file=name)
    parca = Map(0, 0, 0, "", within.build_id.upper())
    wrapped = within._replace(build_id=json.dumps({"build_id": within.build_id}).replace(" ", ""))
    senders = [(within, 0), (ebpf, shift), (parca, shift), (wrapped, 0)]
    profile = native_pprof(
        [([(m, at + by) for _, at in stack], n) for m, by in senders for stack, n in stacks]
    )
    expected = {
        s: len(senders) * n for s, n in names_of(expected_lines(stacks, built.debug)).items()
    }

    without_program_headers(built.debug / f"{name}.debug", tmp_path / "alloy")
    tool("eu-strip", built.whole / name, "-f", tmp_path / "eu", "-o", tmp_path / "stripped")
    for file in built.whole / name, tmp_path / "alloy", tmp_path / "eu":
        assert alike(folded("-", "--symbols", file, stdin=profile)) == alike(expected)


def without_ids(stacks):
    return [([(m._replace(build_id=""), at) for m, at in stack], n) for stack, n in stacks]


def test_without_a_build_id_a_file_is_found_by_its_name(built, tmp_path):
    profile = native_pprof(without_ids([*built.runs["shop"][0], *built.runs["shop"][1]]))
    expected = names_of(built.lines["shop"])
    both = ["--symbols", built.debug, "--symbols", built.bin]
    assert folded("-", *both, stdin=profile) == expected
    done = run("convert", "-", "--symbols", built.debug, stdin=profile)
    assert "give the program itself" in done.stderr and "shop::" not in done.stdout

    # The program leads to its ID, and that to a debug file of any name.
    for i, name in enumerate(["shop", "librecord.so"]):
        shutil.copy(built.debug / f"{name}.debug", tmp_path / str(i))
    assert folded("-", "--symbols", built.bin, "--symbols", tmp_path, stdin=profile) == expected

    shutil.copy(built.whole / "shop-fixed", tmp_path / "shop")
    done = run("convert", "-", *both, "--symbols", tmp_path, stdin=profile)
    assert "several builds of that name" in done.stderr and "shop::" not in done.stdout
    assert "trace" in done.stdout


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_right_build_passes_the_check_however_it_was_linked(built, name):
    stacks = built.runs[name][0]
    own = own_addresses(stacks)
    rangeless = [([(Map(0, 0, 0, m.file, ""), own[m, at]) for m, at in s], n) for s, n in stacks]
    expected = alike(names_of(expected_lines(stacks, built.debug)))
    for sent in without_ids(stacks), rangeless:
        assert alike(folded("-", "--symbols", built.whole, stdin=native_pprof(sent))) == expected


@pytest.fixture(scope="module")
def rebuilt(built):
    """A folder in which `shop` has the same functions in the same pages, at other addresses."""
    folder = built.root / "rebuilt"
    folder.mkdir()
    tool(*CXX, "-falign-functions=128", f"-L{built.bin}", "-o", folder / "shop")
    shutil.copy(built.whole / "librecord.so", folder)
    return folder


def test_another_build_of_the_same_name_gives_no_names(built, rebuilt):
    stacks = without_ids(built.runs["shop"][0])
    done = run("convert", "-", "--symbols", rebuilt, stdin=native_pprof(stacks))
    assert f"{rebuilt}/shop is not the build that was profiled: it has no call" in done.stderr
    assert "shop::" not in done.stdout and "shop!0x" in done.stdout and "trace" in done.stdout

    larger = [([(m._replace(limit=m.limit + 4096), at) for m, at in s], n) for s, n in stacks]
    done = run("convert", "-", "--symbols", built.whole, stdin=native_pprof(larger))
    assert "or in another size" in done.stderr and "shop::" not in done.stdout


def test_a_server_names_a_profile_while_its_folder_has_the_right_build(
    built, rebuilt, serve, tmp_path
):
    folder = shutil.copytree(rebuilt, tmp_path / "symbols")
    server = serve("--symbols", folder)
    server.push(native_pprof(without_ids(built.runs["shop"][0])))
    assert "shop::" not in "".join(server.stacks())
    shutil.copy(built.whole / "shop", folder)
    expected = names_of(expected_lines(built.runs["shop"][0], built.debug))
    wait_for(lambda: server.stacks() == expected, "the names")


def test_frames_that_no_call_made_do_not_count_against_a_build(built):
    """A signal came in `main`, and the outermost frame is a coroutine's made-up one."""
    stack, _ = without_ids(built.runs["shop"][0])[0]
    (shop, in_main), libc = stack[-2], Map(0x1000, 0x2000, 0, "/lib/libc.so.6", "")
    anywhere = shop, in_main - 2
    signalled = [*stack[:-1], (libc, 0x1234), anywhere, stack[-1]]
    profile = native_pprof([(signalled, 1), ([*stack, (shop, in_main - 3)], 1)])
    assert "shop!0x" not in "".join(folded("-", "--symbols", built.whole, stdin=profile))
    profile = native_pprof([([*stack[:-1], anywhere, stack[-1]], 1)])
    assert "shop!0x" in "".join(folded("-", "--symbols", built.whole, stdin=profile))


def test_push_supplies_the_build_ids_that_uploads_need(built, rebuilt, serve, tmp_path):
    server = serve()
    (tmp_path / "p").write_bytes(native_pprof(without_ids(built.runs["shop"][0])))
    push = ["push", tmp_path / "p", "--url", server.url, "--symbols", built.bin]
    run(*push)
    files = [built.debug / f"{name}.debug" for name in ("shop", "librecord.so")]
    run("symbols", "upload", *files, "--url", server.url)
    expected = names_of(expected_lines(built.runs["shop"][0], built.debug))
    assert server.stacks("{}") == expected

    shutil.copy(built.whole / "shop-fixed", tmp_path / "shop")
    assert "several builds" in run(*push, "--symbols", tmp_path, status=1).stderr
    assert "not the build that was profiled" in run(*push[:-1], rebuilt, status=1).stderr
    assert "give the program itself" in run(*push[:-1], built.debug, status=1).stderr
    assert server.stacks("{}") == expected


def test_a_build_id_is_never_matched_by_name(built, tmp_path):
    shutil.copy(built.whole / "shop-fixed", tmp_path / "shop")
    done = run("convert", *built.files("shop"), "--symbols", tmp_path)
    assert "shop::" not in done.stdout
    assert "(100%) has frames without names, in librecord.so, shop (see --symbols)" in done.stderr


def test_without_dwarf_the_symbol_tables_serve(built, tmp_path):
    tool("objcopy", "--strip-debug", built.whole / "shop", tmp_path / "shop")
    stacks = folded(built.files("shop")[0], "--symbols", tmp_path, "--symbols", built.bin)
    assert stacks == {
        "_start;main;shop::Cart::total;record": 6,
        "_start;main;shop::Cart::total;shop::Cart::total;record": 3,
        "_start;main;shop::(anonymous namespace)::audit;record": 100,
    }


def test_diff_names_both_sides(built):
    old, new = built.files("shop")[0], built.files("shop-fixed")[0]
    done = run("diff", old, new, "--symbols", built.debug, "--to", "folded")
    assert "_start;main;shop::(anonymous namespace)::audit;record;trace 100 100\n" in done.stdout
    assert "!0x" not in done.stdout


def test_the_supplement_of_dwz_is_found_by_its_id_and_never_by_its_path(built, server, tmp_path):
    folder, shared = tmp_path / "debug", tmp_path / "shared"
    folder.mkdir()
    files = [shutil.copy(built.debug / "shop.debug", folder / name) for name in ("shop", "twin")]
    tool("dwz", "-m", shared, *files)
    shutil.copy(built.debug / "librecord.so.debug", folder)
    profiles = built.files("shop")
    whole = folded(*profiles, "--symbols", folder, "--symbols", shared)
    assert whole == names_of(built.lines["shop"])

    done = run("convert", *profiles, "--symbols", folder, "--to", "folded")
    assert "supplementary file" in done.stderr
    assert "_start;main;shop::Cart::total;record;trace 12\n" in done.stdout
    assert "supplementary file" in run("symbols", "upload", files[0], "--url", server.url).stderr
    server.push(profiles[0].read_bytes())
    assert "shop::Cart::total" in "".join(server.stacks()) and "weigh" not in "".join(
        server.stacks()
    )


@pytest.mark.outside
def test_a_stripped_go_program_is_named_as_by_its_dwarf(tmp_path):
    full, stripped = tmp_path / "full", tmp_path / "stripped"
    command = [need("go"), "build", "-o", full, "-ldflags=-B gobuildid", "./heap"]
    subprocess.run(command, cwd=SOURCES.parent / "deep", check=True)
    tool("objcopy", "--strip-all", full, stripped)
    segment = code_segment(full)
    addresses = range(segment.address, segment.address + segment.size, 211)
    by_dwarf, by_table = (look_up(full, addresses, "--symbols", f) for f in (full, stripped))
    ours = [a for a in addresses if by_dwarf[a][0].file.endswith(".go")]
    assert len(ours) > 1000 and any(len(by_dwarf[address]) > 2 for address in ours)

    def places(frames):
        return [
            (frame.name.partition("[")[0], frame.file.lstrip("./"), frame.line) for frame in frames
        ]

    for address in ours:
        assert places(by_table[address]) == places(by_dwarf[address])


def test_an_upload_may_be_compressed(built, server, tmp_path):
    packed = tmp_path / "shop.debug.gz"
    packed.write_bytes(gzip.compress((built.debug / "shop.debug").read_bytes()))
    run("symbols", "upload", packed, "--url", server.url)
    server.push(native_pprof(built.runs["shop"][0]))
    assert "shop::Cart::add" in "".join(server.stacks())
