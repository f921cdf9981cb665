"""`diff --fail-above`, and sides of several runs. gate_test.c has the statistics."""

import json

import pytest

from harness import build_pprof, folded_stacks, now_ms, run

PERIOD = 10_000_000
OLD = {"main;parse;scan": 2000, "main;a": 2000, "main;b": 2000, "main;c": 2001, "main;d": 1999}
SLOW = {**OLD, "main;parse;scan": 4000}
GATE = ["--fail-above", "5%"]


def profile(stacks, scale=1, **options):
    return build_pprof({s: round(n * scale) * PERIOD for s, n in stacks.items()}, **options)


@pytest.fixture
def save(tmp_path):
    def save(stacks, *scales):
        first = len(list(tmp_path.iterdir()))
        paths = [tmp_path / f"{first + i}.pb.gz" for i in range(len(scales) or 1)]
        for path, scale in zip(paths, scales or [1], strict=True):
            path.write_bytes(profile(stacks, scale))
        return paths

    return save


def test_it_names_what_grew(save):
    old, slow = save(OLD), save(SLOW)
    done = run("diff", *old, *slow, *GATE, status=3)
    assert done.stdout == (
        "FAIL: scan grew by 20.0% of the whole (margin 4.0%): 20.0 s (20.0%) before, "
        "40.0 s (33.3%) after; called by parse < main\n"
        "Before: 1 run of 100 s, 10,000 samples in all; "
        "after: 1 run of 120 s, 12,000 samples in all\n"
    )
    assert done.stderr == "fornax: 1 function grew by more than 5%\n"
    for sides, threshold in ((old + slow, "25%"), (slow + old, "10%"), (old + old, "5%")):
        done = run("diff", *sides, "--fail-above", threshold)
        assert (done.stdout[:5], done.stderr) == ("PASS:", "")


def test_views_apply(save):
    sides = save(OLD) + save(SLOW)
    assert "FAIL: parse " in run("diff", *sides, *GATE, "--hide", "scan", status=3).stdout
    assert "by parse < main" in run("diff", *sides, *GATE, "--invert", status=3).stdout
    run("diff", *sides, *GATE, "--ignore", "parse")


def test_the_verdict_as_json(save):
    sides = [*save(OLD, 1, 1.1, 0.9), "--", *save(SLOW, 1, 1)]
    verdict = json.loads(run("diff", *sides, *GATE, "--to", "json", status=3).stdout)
    (function,) = verdict["functions"]
    assert 0 < function.pop("margin") < 0.05
    assert function == {
        "name": "scan",
        "growth": pytest.approx(0.2),
        "total": str(4000 * PERIOD),
        "baselineTotal": str(2000 * PERIOD),
        "callers": [{"name": "parse"}, {"name": "main"}],
    }
    assert (verdict["verdict"], verdict["runs"], verdict["baselineRuns"]) == ("FAIL", 2, 3)


def test_a_graph_is_written_though_the_gate_fails(save, tmp_path):
    sides = [*save(OLD, 1, 1), "--", *save(SLOW, 1, 1)]
    done = run("diff", *sides, *GATE, "-o", tmp_path / "both.folded", status=3)
    assert done.stdout.startswith("FAIL: scan")
    assert f"scan {4000 * PERIOD} {8000 * PERIOD}\n" in (tmp_path / "both.folded").read_text()
    done = run("diff", sides[0], "-", *GATE, "--to", "dot", stdin=profile(SLOW), status=3)
    assert done.stdout.startswith("digraph") and "FAIL: scan" in done.stderr


def test_one_file_with_both_sides_and_names_stay_text():
    text = "m;a 900 900\nm;b 900 900\nm;c 900 900\nm;\x1b[2Jd 900 2900\n"
    done = run("diff", "-", *GATE, stdin=text, status=3)
    assert "[2Jd grew by 55.6%" in done.stdout and "\x1b" not in done.stdout


def test_what_it_cannot_tell_is_said(save):
    done = run("diff", *save(OLD, 0.01, 0.01), *GATE)
    assert done.stdout.startswith("UNSURE") and "could go unseen" in done.stderr
    assert "too few samples" in run("diff", *save(OLD, 0.001, 0.001), *GATE, status=1).stderr
    assert "no samples" in run("diff", *save(OLD, 1, 0), *GATE, status=1).stderr


def test_a_growth_within_noise_is_named_and_explained(save):
    sides = save(OLD, 0.01) + save(SLOW, 0.01)
    done = run("diff", *sides, *GATE)
    assert done.stdout.startswith("UNSURE: scan grew by 20.0% of the whole, but noise alone can ")
    assert "square root" in done.stderr
    verdict = json.loads(run("diff", *sides, *GATE, "--to", "json").stdout)
    assert verdict["suspect"]["name"] == "scan" and "functions" not in verdict


def test_a_total_that_doubled_does_not_pass_in_doubt(save):
    sides = save(OLD, 1, 2)
    done = run("diff", *sides, *GATE, status=1)
    assert done.stdout.startswith("UNKNOWN") and "total grew by 100.0%" in done.stderr
    run("diff", *sides, *GATE, "--divisor", "share")
    run("diff", *sides, *GATE, "--divisor", "none", status=3)


def test_counts_written_by_hand(tmp_path):
    (tmp_path / "old").write_text("a;b 100\n")
    (tmp_path / "new").write_text("a;b 150\n")
    done = run("diff", "old", "new", *GATE, cwd=tmp_path, status=3)
    assert done.stdout.startswith("FAIL: b grew by 50.0% of the whole: 100 (100%) before, 150 ")
    assert "taken as exact" in done.stdout
    done = run("diff", "new", "old", *GATE, "--to", "json", cwd=tmp_path)
    verdict = json.loads(done.stdout)
    assert (verdict["verdict"], verdict["isExact"], done.stderr) == ("PASS", True, "")


def test_a_format_with_one_side_points_to_json(save):
    assert "json" in run("diff", *save(OLD, 1, 1), "--to", "pgo", status=2).stderr


def test_a_uniform_slowdown(save):
    old, new = save(OLD, 1, 1.01, 0.99), save(OLD, 1.3, 1.31, 1.29)
    assert "total grew by 30.0%" in run("diff", old[0], new[0], *GATE).stderr
    run("diff", old[0], new[0], *GATE, "--divisor", "none", status=3)
    done = run("diff", *old, "--", *new, *GATE, status=3)
    assert done.stdout.startswith("FAIL: main grew by 30.0%") and "--divisor share" in done.stderr
    run("diff", *old, "--", *new, *GATE, "--divisor", "share")


def test_selectors_are_compared_by_instance_and_second(server, save):
    for version, stacks, pods in (("1", OLD, "ab"), ("2", OLD, "cdef"), ("3", SLOW, "gh")):
        for pod in pods:
            pushed = profile(stacks, time_ms=now_ms() - 20_000)
            server.push(pushed, labels={"version": version, "pod": pod})
    flags = [*GATE, "--url", server.url]
    done = run("diff", '{version="1"}', '{version="2"}', *flags)
    assert (done.stdout[:5], done.stderr) == ("PASS:", "")
    slow = ['{pod="g"}', '{pod="h"}']
    for sides in (
        ['{version="2"}', '{version="3"}'],
        ['{pod="a"}', '{version="2"}', "--", *slow],
        [*save(OLD, 1, 1), "--", *slow],
    ):
        assert run("diff", *sides, *flags, status=3).stdout.startswith("FAIL: scan grew by 20.0%")
    assert '{pod="x"}' in run("diff", *slow, "--", slow[0], '{pod="x"}', *flags, status=1).stderr


def test_other_outputs_compare_the_means_of_the_runs(save):
    sides = [*save(OLD, 1, 1, 1), "--", *save(SLOW, 1, 1)]
    rows = json.loads(run("diff", *sides, "--to", "json").stdout)["functions"]
    assert {row["name"]: row["change"] for row in rows if "change" in row} == {
        "scan": 2000 * PERIOD
    }
    assert "after - 0.6667 * before" in run("diff", *sides).stdout
    assert "* before" not in run("diff", *sides, "--divisor", "none").stdout


def test_dashes_still_protect_a_name(tmp_path):
    (tmp_path / "-a").write_text("f 1\n")
    (tmp_path / "b").write_text("f 2\n")
    for words in (["--", "b", "-a"], ["b", "--", "-a"], ["--", "b", "--", "-a"]):
        text = run("diff", "--to", "folded", *words, cwd=tmp_path).stdout
        assert folded_stacks(text) == {"f 2": 1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a b --fail-above 0.05", "is not a percentage"),
        ("a b --fail-above -1%", "is not a percentage"),
        ("a b --fail-above %", "is not a percentage"),
        ("a b c", "put -- between the sides"),
        ("a -- b -- c d", "give -- once"),
        ("a {} -- b", "all files, or all selectors"),
        ("{} {} -- b", "several selectors"),
        ("a b --fail-above 5% --filter x", "narrow it with --focus"),
    ],
)
def test_bad_usage(words, message):
    assert message in run("diff", *words.split(), status=2).stderr
