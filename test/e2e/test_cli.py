"""The program as a whole: help, exit statuses and messages."""

import gzip
import re
import subprocess

import pytest

from harness import FORNAX, SAMPLE, run


def commands(*path):
    """Every command below `path`, as help lists them."""
    listed = re.search(r"\nCommands:\n((?:  .*\n)+)", run(*path, "--help").stdout)
    if not listed:
        return [path]
    names = [line.split()[0] for line in listed[1].splitlines()]
    return [found for name in names for found in commands(*path, name)]


def test_version():
    assert re.fullmatch(r"fornax \d+\.\d+\.\d+\n", run("--version").stdout)


def test_every_command_has_help_with_examples():
    found = commands()
    assert {("convert",), ("serve",), ("generate", "man")} <= set(found)
    for path in found:
        text = run(*path, "--help").stdout
        assert f"Usage: fornax {' '.join(path)}" in text
        assert "\nExamples:\n" in text
        assert run("help", *path).stdout == text


def test_no_arguments_give_help_as_an_error():
    done = run(status=2)
    assert not done.stdout and "Commands:" in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("covert x", 'unknown command "covert"; did you mean convert?'),
        ("--to top convert", "a command must come before --to"),
        ("convert x --maxnodes 1", "unknown flag --maxnodes; did you mean --max-nodes?"),
        ("convert x --to png", '--to: "png" is not top, folded, pprof'),
        ("convert x -o x.png", 'no format ends in ".png"'),
        ("convert x --max-nodes -2", "too small"),
        ("convert x --max-nodes", "--max-nodes needs a value"),
        ("convert x --select {cpu=0}", "--select"),
        ("convert x --range 5", "FROM:TO"),
        ("convert x --range 5:5", "does not end after it starts"),
        ("convert x --pid-comm java", "PID=NAME"),
        ("convert x --focus (", "focus"),
        ("convert x --filter (", "--filter"),
        ("convert x --input-format svg", '--input-format: "svg" is not'),
        ("convert x --alloc --ticks", "only one of"),
        ("convert x --to dot --function f", "use --focus"),
        ("convert - -", "only once"),
        ("diff", "an argument is missing"),
        ("diff a b c", 'unexpected argument "c"'),
        ("diff a b --to pprof", "cannot show two sides"),
        ("diff {}", "--baseline-from"),
        ("diff {} {} --range 1:2", "flags for files"),
        ("diff a b --from now-5m", "use --range"),
        ("query {a=", "selector"),
        ("query memory:alloc_space{}", "is not a profile type"),
        ("query {} --baseline-until now-100y", '--baseline-until: "now-100y" is before 1970'),
        ("query {} --from yesterday", "is not a time"),
        ("query {} --from now --until now-1h", "ends before it starts"),
        ("query {} --url 127.0.0.1:1", "http://"),
        ("query {} --series --to dot", "only one of"),
        ("findings {} {}", "unexpected argument"),
        ("findings {a=", "selector"),
        ("findings --to svg", '"svg" is not text or json'),
        ("findings --limit 0", "at least 1"),
        ("findings --from now --until now-1h", "ends before it starts"),
        ("push x --label pod", "NAME=VALUE"),
        ("serve --retention 31", "not a duration"),
        ("serve --memory-limit 1024", "at least 64MiB"),
        ("serve --data d --bucket s3://b", "not both"),
        ("serve --bucket /srv", "s3://NAME/PREFIX"),
        ("serve --peers a:1", "needs --bucket"),
        ("serve --peers nonsense --bucket s3://b", "--peers takes"),
        ("serve --peers a:1 --bucket s3://b --auth-file f", "--peer-token-file"),
        ("serve --tls-cert c", "--tls-key"),
        ("serve x --role querier", "can load files"),
        ("token ci --scopes root", "read, write or admin"),
    ],
)
def test_bad_usage(line, message, tmp_path):
    done = run(*line.split(), status=2, cwd=tmp_path)
    assert message in done.stderr and "--help" in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_a_terminal_is_not_read_when_no_file_is_named():
    done = subprocess.run([FORNAX, "convert"], stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 2 and b"FILE" in done.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (SAMPLE.read_bytes()[:5000], "gzip"),
        (gzip.decompress(SAMPLE.read_bytes())[:50001], "cut"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "format"),
    ],
    ids=["missing", "empty", "cut gzip", "cut pprof", "foreign"],
)
@pytest.mark.parametrize("command", ["convert", "diff", "serve"])
def test_a_bad_file_is_named_with_the_cause(command, content, message, tmp_path):
    path = tmp_path / "bad"
    if content is not None:
        path.write_bytes(content)
    done = run(command, SAMPLE, "bad", status=1, cwd=tmp_path)
    assert re.search(f"^fornax: bad: .*{message}", done.stderr, re.MULTILINE)
    assert not done.stdout


def test_messages_cannot_steer_the_terminal():
    assert "\x1b" not in run("convert", "\x1b[2Jgone", status=1).stderr


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([FORNAX, "convert", SAMPLE], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left" in done.stderr
