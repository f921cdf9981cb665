"""RecordingRulesService, against the Pyroscope at --peer URL.

The peer must run with -tenant-settings.recording-rules.enabled, and have room for five more rules.
"""

import pytest

from harness import CPU, RpcError
from rules_support import SERVICE, as_drilldown, rule

TYPE = f'{{__profile_type__="{CPU}"}}'


class Both:
    def __init__(self, servers):
        self.servers, self.made = servers, []

    def answers(self, method, request):
        def answer(server):
            try:
                return server.call(SERVICE + method, request)
            except RpcError as error:
                return error.status, error.code

        found = [answer(server) for server in self.servers]
        if method == "UpsertRecordingRule":
            self.made += [one["rule"]["id"] for one in found if isinstance(one, dict)]
        return found

    def compare(self, method, request):
        ours, theirs = self.answers(method, request)
        assert ours == theirs
        return ours


@pytest.fixture
def both(peer, server):
    pair = Both((server, peer))
    yield pair
    for name in pair.made:
        pair.answers("DeleteRecordingRule", {"id": name})


@pytest.mark.parametrize("function", ["", "main.(*Cart).Add"])
def test_a_rule_of_drilldown(both, function):
    request = as_drilldown("shop", '{zone=~"eu.*"}', "{}", function=function)
    ours, theirs = (answer["rule"] for answer in both.answers("UpsertRecordingRule", request))
    assert len(ours.pop("id")) == len(theirs.pop("id"))
    assert ours == theirs


def test_the_life_of_rules(both):
    labels = [{"name": "team", "value": "a"}, {"name": "__name__", "value": "b"}]
    for name in ("zebra", "apple", "mango"):
        request = rule(name, groupBy=["b", "a", "b"], externalLabels=labels, generation=5)
        assert both.compare("UpsertRecordingRule", request)["rule"]["generation"] == "1"
    change = {**rule("apple", function="f"), "metricName": " profiles_recorded_x:y "}
    assert both.compare("UpsertRecordingRule", change) == (409, "already_exists")
    both.compare("UpsertRecordingRule", {**change, "generation": 1})
    assert both.compare("GetRecordingRule", {"id": " apple "})["rule"]["generation"] == "2"
    ours, theirs = (answer["rules"] for answer in both.answers("ListRecordingRules", {}))
    assert ours == [one for one in theirs if one["id"] in both.made]
    assert both.compare("DeleteRecordingRule", {"id": "apple"}) == {}
    for method in ("GetRecordingRule", "DeleteRecordingRule"):
        assert both.compare(method, {"id": "apple"}) == (404, "not_found")
        assert both.compare(method, {}) == (400, "invalid_argument")


def test_refusals(both):
    for change in [
        {"id": "a1"},
        {"metricName": ""},
        {"metricName": "cpu"},
        {"metricName": "profiles_recorded_a-b"},
        {"matchers": []},
        {"matchers": [TYPE, TYPE]},
        {"matchers": [TYPE.replace("=", "=~")]},
        {"matchers": [TYPE, ""]},
        {"matchers": [TYPE, 'a="b"']},
        {"groupBy": [""]},
        {"externalLabels": [{"name": "a.b", "value": "c"}]},
        {"generation": -1},
    ]:
        answer = both.compare("UpsertRecordingRule", {**rule("bad"), **change})
        assert answer == (400, "invalid_argument"), change
