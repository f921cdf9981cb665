"""RecordingRulesService, and the flags of remote write."""

import pytest

from cluster_support import at_once
from harness import CPU, SAMPLE, RpcError, run
from places import LOOPBACK, failure
from rules_support import SERVICE, as_drilldown, rule, upsert

TYPE = f'{{__profile_type__="{CPU}"}}'
NOWHERE = ["--remote-write-url", "http://127.0.0.1:1/write"]


@pytest.fixture(scope="module")
def shared(module_serve):
    return module_serve("--multi-tenant")


@pytest.fixture
def api(shared, request):
    return shared.tenant(request.node.originalname)


def listed(client):
    return client.call(SERVICE + "ListRecordingRules", {}).get("rules", [])


def code_of(client, method, request):
    return failure(lambda: client.call(SERVICE + method, request)).code


def test_drilldown_creates_lists_and_deletes(api):
    assert api.call(SERVICE + "ListRecordingRules", {}) == {}
    request = as_drilldown("shop", '{zone=~"eu.*"}', function="main.(*Cart).Add")
    made = upsert(api, request)
    assert len(made["id"]) == 10 and made["id"].isalpha()
    assert made == {
        "id": made["id"],
        "metricName": request["metricName"],
        "profileType": CPU,
        "matchers": request["matchers"],
        "groupBy": ["pod"],
        "generation": "1",
        "stacktraceFilter": {"functionName": {"functionName": "main.(*Cart).Add"}},
    }
    others = [upsert(api, as_drilldown(service)) for service in "abcd"]
    assert listed(api) == [made, *others]
    assert api.call(SERVICE + "GetRecordingRule", {"id": made["id"]}) == {"rule": made}
    assert api.call(SERVICE + "DeleteRecordingRule", {"id": made["id"]}) == {}
    assert listed(api) == others
    for method in ("GetRecordingRule", "DeleteRecordingRule"):
        assert code_of(api, method, {"id": made["id"]}) == "not_found"
        assert code_of(api, method, {}) == "invalid_argument"


def test_of_changes_to_one_generation_one_wins(api):
    assert upsert(api, rule("a", generation=7))["generation"] == "1"
    errors = at_once(
        lambda label: failure(lambda: upsert(api, rule("a", groupBy=[label], generation=1))), "wxyz"
    )
    assert sorted(error.code for error in errors if error) == ["already_exists"] * 3
    assert listed(api)[0]["groupBy"] == ["wxyz"[errors.index(None)]]
    for generation in range(2, 14):
        upsert(api, rule("a", function=f"f{generation}", generation=generation))
    assert listed(api)[0]["generation"] == "14"
    assert listed(api)[0]["stacktraceFilter"]["functionName"]["functionName"] == "f13"


@pytest.mark.parametrize(
    "change, words",
    [
        ({"id": "a1"}, "ASCII letters"),
        ({"id": "a" * 129}, "at most 128"),
        ({"metricName": "cpu"}, "must start with profiles_recorded_"),
        ({"metricName": "profiles_recorded_a-b"}, "only letters"),
        ({"matchers": []}, "exactly one must be on __profile_type__"),
        ({"matchers": [TYPE, TYPE]}, "exactly one"),
        ({"matchers": [TYPE.replace("=", "=~")]}, "must use ="),
        ({"matchers": ['{__profile_type__="cpu"}']}, "matchers: "),
        ({"matchers": [TYPE, '{a=~"("}']}, "matchers: "),
        ({"matchers": [TYPE, '{__upload__="abc"}']}, "matchers: .*an upload"),
        ({"groupBy": [""]}, "empty name"),
        ({"groupBy": ["a.b", "a_b"]}, 'both "a.b" and "a_b"'),
        ({"groupBy": ["a"] * 65}, "64 entries"),
        ({"externalLabels": [{"name": "a.b", "value": "c"}]}, 'the name "a.b"'),
        ({"externalLabels": [{"name": "a", "value": "c" * 20_000}]}, "over the limit of 16384"),
        ({"generation": -1}, "negative"),
        ({"stacktraceFilter": {"functionName": {"metricType": 3}}}, "metric_type"),
    ],
)
def test_a_bad_rule_is_refused(api, change, words):
    with pytest.raises(RpcError, match=words) as refusal:
        upsert(api, {**rule("a"), **change})
    assert refusal.value.code == "invalid_argument"
    assert listed(api) == []


def test_each_tenant_has_its_own_25(shared):
    full, other = shared.tenant("full"), shared.tenant("other")
    for count in range(1, 26):
        upsert(full, rule("a" * count))
    assert code_of(full, "UpsertRecordingRule", rule("b")) == "resource_exhausted"
    upsert(full, rule("a", generation=1))
    assert listed(other) == [] and code_of(other, "GetRecordingRule", {"id": "a"}) == "not_found"
    both = shared.tenant("full|other")
    for method in ("GetRecordingRule", "ListRecordingRules"):
        assert code_of(both, method, {"id": "a"}) == "invalid_argument"
    for method in ("UpsertRecordingRule", "DeleteRecordingRule"):
        assert code_of(both, method, rule("a", generation=2))
    assert len(listed(full)) == 25 and listed(full)[0]["generation"] == "2"


def test_changing_needs_the_write_scope_and_lasts(serve, tmp_path):
    made = {scope: run("token", scope, "--scopes", scope) for scope in ("read", "write")}
    (tmp_path / "credentials").write_text("".join(token.stdout for token in made.values()))
    server = serve("--auth-file", tmp_path / "credentials")

    def holder(scope):
        return server.with_headers({"Authorization": f"Bearer {made[scope].stderr.split()[-1]}"})

    kept = upsert(holder("write"), rule("a"))
    assert code_of(holder("read"), "UpsertRecordingRule", rule("b")) == "permission_denied"
    assert code_of(holder("read"), "DeleteRecordingRule", {"id": "a"}) == "permission_denied"
    server.kill()
    server.start()
    assert listed(holder("read")) == [kept]


def test_the_feature_flags_follow_the_receiver(shared, serve):
    def enabled(server):
        flags = server.call("capabilities.v1.FeatureFlagsService/GetFeatureFlags")["featureFlags"]
        return {flag["name"] for flag in flags if flag.get("enabled")}

    sending = serve(SAMPLE, *NOWHERE)
    assert enabled(sending) - enabled(shared.tenant("a")) == {
        "pyroscopeRuler",
        "pyroscopeRulerFunctions",
    }


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--remote-write-url", "ftp://me:hunter2@127.0.0.1"], "http or https"),
        (["--remote-write-url", "http://me:hunter2/x@127.0.0.1"], "%2F"),
        (["--remote-write-url=http://me:hunter2@127.0.0.1", "--remote-write-token=a"], "no others"),
        (["--remote-write-token", "hunter2\nX: y"], "one line"),
        (["--remote-write-password", "hunter2"], "go together"),
        (["--remote-write-token", "hunter2", "--remote-write-token-file", "x"], "only one"),
        (["--remote-write-token-file", "absent"], "absent"),
        (["--remote-write-ca", "absent"], "--remote-write-ca"),
        (["--remote-write-tenant", "a b"], "--remote-write-tenant"),
        (["--rule-interval", "1ms"], "from 100ms"),
        (["--rule-delay", "1h"], "--rule-catch-up must be at least"),
    ],
)
def test_a_bad_flag_is_named(flags, words, tmp_path):
    said = run("serve", *LOOPBACK, "--data", tmp_path, *NOWHERE, *flags, status=None, timeout=30)
    assert said.returncode and words in said.stderr and "hunter2" not in said.stderr
