"""Go's tools and Graphviz take what the server gives."""

import os
import re
import subprocess
import xml.etree.ElementTree as ET

from harness import CPU, SAMPLE, need, now_ms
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


def program_profile():
    """example.Run, from line 3, calls example.hot, from line 7, at line 4."""
    strings = ["", "cpu", "nanoseconds", "example.go", "example.Run", "example.hot"]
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
