"""`--to json` gives what the API does, from files, from a server, and through export."""

import json

import pytest

from harness import CPU, SAMPLE, build_pprof, now_ms, run

SERVER_ONLY = ("coverage", "baselineCoverage", "divisor")
OTHER = {'main.main;main.sign;say "hi"': 10**9, "main.main;main.sign": 10**8}


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "other.pb.gz"
    path.write_bytes(build_pprof(OTHER))
    return path


@pytest.fixture(scope="module")
def api(module_serve, other):
    return module_serve(SAMPLE, other)


def ask(api, method, selector, **fields):
    span = {"start": now_ms() - 3600_000, "end": now_ms()}
    if "baseline" in fields:
        fields["baseline"] = {"labelSelector": fields["baseline"], **span}
    return api.call(method, {"profileTypeID": CPU, "labelSelector": selector, **span, **fields})


def printed(*words):
    return json.loads(run(*words, "--to", "json").stdout)


def without(answer, keys=SERVER_ONLY):
    return {key: value for key, value in answer.items() if key not in keys}


def test_a_table(api):
    selector = '{service_name="sample"}'
    expected = ask(api, "SelectFunctions", selector, limit=30, divisor="DIVISOR_NONE")
    assert len(expected["functions"]) == 30
    assert printed("convert", SAMPLE) == without(expected)
    assert printed("query", selector, "--url", api.url) == expected
    focused = printed("convert", SAMPLE, "--focus", "sign")
    assert int(focused["total"]) + int(focused["coverage"]["removed"]) == int(expected["total"])


def test_a_comparison(api, other):
    fields = {"baseline": '{service_name="other"}', "orderBy": "FUNCTION_ORDER_TOTAL", "limit": -1}
    expected = ask(
        api, "SelectFunctions", '{service_name="sample"}', divisor="DIVISOR_SHARE", **fields
    )
    flags = ["--sort", "total", "--max-nodes", "-1", "--divisor", "share"]
    assert printed("diff", other, SAMPLE, *flags) == without(expected)


def test_details(api, other):
    fields = {"baseline": '{service_name="other"}', "divisor": "DIVISOR_NONE"}
    expected = ask(
        api, "SelectFunctionDetails", '{service_name="sample"}', function="main.sign", **fields
    )
    assert {"lines", "files", "callers", "callees", "scaling"} <= set(expected)
    assert printed("diff", other, SAMPLE, "--function", "main.sign") == without(expected)
    sides = ['{service_name="other"}', '{service_name="sample"}', "--url", api.url]
    assert printed("diff", *sides, "--function", "main.sign", "--divisor", "none") == expected
    for words in ["convert", SAMPLE], ["query", "{}", "--url", api.url]:
        done = run(*words, "--function", "absent", "--to", "json", status=1)
        assert "no selected sample" in done.stderr


def test_groups_keep_their_labels(api):
    flags = ["--filter", "^main.sign$", "--group-by", "service_name", "--url", api.url]
    rows = printed("query", "{}", *flags)["functions"]
    assert {(row["name"], row["labels"][0]["value"]) for row in rows} == {
        ("main.sign", "sample"),
        ("main.sign", "other"),
    }


def test_export_has_the_rates_of_several_services(api):
    baseline = '{service_name="other"}'
    expected = ask(api, "SelectFunctions", "{}", baseline=baseline, limit=30)
    assert "rates" in expected["functions"][0]
    parameters = {"query": CPU + "{}", "baselineSelector": baseline, "format": "json"}
    assert api.get("/fornax/export", parameters).json() == without(expected)


def test_the_ending(tmp_path):
    for name, key in ("a.top.json", "functions"), ("a.json", "flamebearer"):
        run("convert", SAMPLE, "-o", tmp_path / name)
        assert key in json.loads((tmp_path / name).read_text())
