"""Go's tools and Graphviz take what the server gives."""

import os
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest

from harness import CPU, SAMPLE, build_pprof, need, now_ms, read_pprof, run
from harness.wire import field, message

LOOP_BODY = "\t\tsum += sum*i/7 + sum%13 - i*i\n" * 10
# A library, since for a program `go build -pgo` would compile the runtime again too.
PROGRAM = f"""package example

func Run() int {{
\treturn hot(100)
}}

func hot(n int) (sum int) {{
\tfor i := 0; i < n; i++ {{
{LOOP_BODY}\t}}
\treturn sum
}}
"""


def program_profile(callee="example.hot"):
    """example.Run, from line 3, calls example.hot, from line 7, at line 4."""
    strings = ["", "cpu", "nanoseconds", "example.go", "example.Run", callee]
    parts = [field(1, message(1, 2)), field(11, message(1, 2)), field(3, field(1, 1) + field(7, 1))]
    parts += [field(2, message(bytes([leaf, 1]), 10**9)) for leaf in (2, 3)]
    for location, line in enumerate([message(1, 4), message(2, 9), message(2, 10)], 1):
        parts.append(field(4, message(location, 1, 0, line)))
    parts += [field(5, message(1, 4, 4, 3, 3)), field(5, message(2, 5, 5, 3, 7))]
    return b"".join(parts + [field(6, text) for text in strings])


def merged_pprof(server, more=b""):
    body = message(CPU, "{}", 1, now_ms() + 60_000) + more
    path = "/querier.v1.QuerierService/SelectMergeProfile"
    reply = server.request("POST", path, body, headers={"Content-Type": "application/proto"})
    assert reply.status == 200, reply.text
    return reply.body


def go(*args, cwd=None):
    env = {**os.environ, "GOFLAGS": "", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    done = subprocess.run(
        [need("go"), *map(str, args)], cwd=cwd, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def pprof_top(path):
    """The total, and each function's flat and cumulative value."""
    text = go(
        "tool",
        "pprof",
        "-top",
        "-symbolize=none",
        "-nodefraction=0",
        "-unit=ns",
        "-sample_index=cpu",
        path,
    )
    rows = re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.+?)(?: \((?:partial-)?inline\))?$",
        text,
        re.M,
    )
    return re.search(r"of (\d+)ns total", text)[1], sorted(rows)


def test_go_tool_pprof_shows_the_totals_of_the_file(serve, tmp_path):
    need("go")
    server = serve("--no-go-fixes", SAMPLE)
    whole, cut = tmp_path / "whole.pb", tmp_path / "cut.pb"
    whole.write_bytes(merged_pprof(server))
    cut.write_bytes(merged_pprof(server, field(5, 20)))
    total, functions = pprof_top(SAMPLE)
    assert len(functions) > 20
    assert pprof_top(whole) == (total, functions)
    assert pprof_top(cut)[0] == total


def test_go_build_inlines_by_a_go_pgo_profile(server, tmp_path):
    """`hot` is too large to be inlined unless the profile shows that its call is hot."""
    need("go")
    (tmp_path / "go.mod").write_text("module example\n\ngo 1.21\n")
    (tmp_path / "example.go").write_text(PROGRAM)
    server.push(program_profile())
    (tmp_path / "cpu.pgo").write_bytes(merged_pprof(server, field(6, field(2, message(5, 1)))))
    assert "inlining call to hot" not in go("build", "-gcflags=-m", cwd=tmp_path)
    assert "inlining call to hot" in go("build", "-pgo=cpu.pgo", "-gcflags=-m", cwd=tmp_path)


@pytest.mark.outside
def test_go_build_inlines_by_default_pgo(server, tmp_path):
    (tmp_path / "go.mod").write_text("module example\n\ngo 1.21\n")
    (tmp_path / "example.go").write_text(PROGRAM)
    server.push(program_profile())
    for command in ["convert", "-"], ["query", "{}", "--url", server.url]:
        run(*command, "-o", tmp_path / "default.pgo", stdin=program_profile())
        assert "inlining call to hot" in go(
            "build", "-pgo=default.pgo", "-gcflags=-m", cwd=tmp_path
        )


@pytest.mark.outside
def test_the_compiler_reads_the_same_calls_from_pgo_as_from_the_file(tmp_path):
    def calls(path):
        """Each call's share; the weights are samples in one file, and nanoseconds in the other."""
        lines = go("tool", "preprofile", "-i", path).splitlines()[1:]
        places, weights = zip(*(line.split() for line in lines[2::3]), strict=True)
        total = sum(map(int, weights))
        shares = [int(weight) / total for weight in weights]
        return set(zip(lines[::3], lines[1::3], places, shares, strict=True))

    expected = calls(SAMPLE)
    assert len(expected) > 20
    run("convert", SAMPLE, "-o", tmp_path / "default.pgo")
    assert calls(tmp_path / "default.pgo") == expected


def test_pgo_is_short_and_keeps_type_parameters(serve):
    generic = "example.hot[go.shape.int]"
    made = run("convert", "-", "--to", "pgo", stdin=program_profile(generic), binary=True).stdout
    assert [frames[-1].name for frames, _ in read_pprof(made).samples] == [generic]
    server = serve(SAMPLE)
    fetched = run("query", "{}", "--url", server.url, "--to", "pgo", binary=True).stdout
    exported = server.get("/fornax/export", {"query": CPU + "{}", "format": "pgo"}).body
    assert read_pprof(fetched).stacks() == read_pprof(exported).stacks()
    assert len(read_pprof(fetched).samples) < len(read_pprof(SAMPLE.read_bytes()).samples)
    refused = server.get("/fornax/export", {"query": CPU + "{}", "format": "pgo", "hide": "x"})
    assert refused.status == 400 and "takes no view" in refused.text


@pytest.mark.parametrize(
    ("profile", "flags", "status", "words"),
    [
        ("a;b 1\n", [], 1, "the line on which each function starts"),
        (build_pprof({"a;b": 1}, types=[("inuse_space", "bytes")]), [], 1, "inuse_space in bytes"),
        (build_pprof({}), [], 1, "needs samples"),
        (program_profile(), ["--focus", "hot"], 2, "takes no view"),
        (program_profile(), ["--max-nodes", "5"], 2, "takes no limit"),
    ],
    ids=["folded", "heap", "empty", "view", "limit"],
)
def test_pgo_refuses_what_cannot_serve(profile, flags, status, words, tmp_path):
    done = run("convert", "-", *flags, "-o", tmp_path / "default.pgo", stdin=profile, status=status)
    assert words in done.stderr
    assert not (tmp_path / "default.pgo").exists()


def test_dot_draws_any_name_as_text(server):
    dot = need("dot")
    names = ['say "hi"', "back\\slash\\n", "<b>&amp;", "tail\\"]
    server.push({f"main;{name.replace(';', '')}": 5 for name in names})
    text = server.select("SelectMergeStacktraces", format="PROFILE_FORMAT_DOT")["dot"]
    svg = subprocess.run(
        [dot, "-Tsvg"], input=text.encode(), capture_output=True, check=True
    ).stdout
    drawn = {
        element.text for element in ET.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    }
    assert {name.replace(";", "") for name in names} <= drawn
