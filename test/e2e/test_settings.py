"""SettingsService, and who may change what a tenant keeps."""

import json

import pytest

from cluster_support import Cluster, at_once
from drilldown import SETTINGS, UPLOADS, save_setting, settings_of, upload, uploads_of
from harness import DATA, SAMPLE, now_ms, run
from places import failure

PLUGIN = json.dumps({"maxNodes": 4096, "enableMetricsFromProfiles": True})


def test_drilldown_saves_its_settings_and_they_outlast_a_kill(server):
    assert server.call(SETTINGS + "Get") == {}
    saved = save_setting(server, "pluginSettings", PLUGIN)["setting"]
    assert abs(int(saved["modifiedAt"]) - now_ms()) < 60_000
    save_setting(server, "a", "é\n")
    server.kill()
    server.start()
    assert server.call(SETTINGS + "Get")["settings"][1] == saved
    assert list(settings_of(server).items()) == [("a", "é\n"), ("pluginSettings", PLUGIN)]
    for _ in range(2):
        assert server.call(SETTINGS + "Delete", {"name": "a"}) == {}
    assert settings_of(server) == {"pluginSettings": PLUGIN}


def test_an_older_setting_loses_but_a_clock_that_was_ahead_blocks_nobody(server):
    ahead = now_ms() + 10**7
    save_setting(server, "a", "1", modifiedAt=ahead)
    assert failure(lambda: save_setting(server, "a", "2", modifiedAt=5)).code == "already_exists"
    assert int(save_setting(server, "a", "3")["setting"]["modifiedAt"]) == ahead
    assert settings_of(server) == {"a": "3"}


def test_bad_and_oversized_settings_are_refused_and_change_nothing(serve):
    server = serve(SAMPLE)
    for method, request in ("Set", {}), ("Set", {"setting": {"value": "x"}}), ("Delete", {}):
        assert failure(lambda m=method, r=request: server.call(SETTINGS + m, r)).status == 400
    error = failure(lambda: save_setting(server, "a", "x" * 2**20))
    assert error.code == "resource_exhausted"
    assert "the tenant anonymous" in error.message
    for i in range(256):
        save_setting(server, f"n{i}", "x")
    assert "has 256 settings" in failure(lambda: save_setting(server, "more", "x")).message
    save_setting(server, "n0", "y")
    assert len(settings_of(server)) == 256


def test_changing_needs_the_write_scope_and_stays_with_its_tenant(serve, tmp_path):
    made = [run("token", "t", "--scopes", scopes) for scopes in ("read", "read,write")]
    (tmp_path / "credentials").write_text("".join(one.stdout for one in made))
    server = serve("--auth-file", tmp_path / "credentials", "--multi-tenant")
    reader, writer = (
        server.with_headers({"Authorization": f"Bearer {max(one.stderr.split(), key=len)}"})
        for one in made
    )
    save_setting(writer.tenant("a"), "s", "1")
    made = upload(writer.tenant("a"), "a.folded", b"main 1\n")
    for change in SETTINGS + "Set", SETTINGS + "Delete", UPLOADS + "Upload", UPLOADS + "Delete":
        assert failure(lambda c=change: reader.tenant("a").call(c)).code == "permission_denied"
    assert settings_of(reader.tenant("a")) == {"s": "1"}
    assert (settings_of(reader.tenant("b")), uploads_of(reader.tenant("b"))) == ({}, [])
    assert "names 2" in failure(lambda: settings_of(reader.tenant("a|b"))).message

    other, selector = writer.tenant("b"), f'{{__upload__="{made["id"]}"}}'
    assert failure(lambda: other.call(UPLOADS + "Get", made)).code == "not_found"
    assert failure(lambda: other.call(UPLOADS + "Delete", made)).code == "not_found"
    assert failure(lambda: other.stacks(selector)).code == "not_found"
    kind = made["details"]["profileTypeIds"][0]
    assert reader.tenant("b|a").stacks(selector, kind) == {"main": 1}


@pytest.mark.outside
def test_pods_share_settings_and_lose_no_change(serve, seaweed):
    cluster = Cluster(serve, seaweed)
    cluster.pod("compactor")
    pods = [cluster.pod("querier") for _ in range(3)]
    at_once(lambda i: save_setting(pods[i % 3], f"n{i}", str(i)), range(30))
    for pod in pods:
        assert settings_of(pod) == {f"n{i}": str(i) for i in range(30)}


def test_a_server_without_a_store_says_that_it_keeps_nothing(serve):
    server = serve("--pyroscope-bucket", DATA / "pyroscope/v2")
    assert (settings_of(server), uploads_of(server)) == ({}, [])
    for change in lambda: save_setting(server, "a", "b"), lambda: upload(server, "a", b"a 1\n"):
        assert "give it --data or --bucket" in failure(change).message
