"""Settings and uploads, on fornax and on the Pyroscope at --peer URL."""

import json
import uuid

import pytest

from drilldown import SETTINGS, UPLOADS, save_setting, settings_of, stacks_of, upload, uploads_of
from harness import DATA, build_pprof
from places import failure

RUN = uuid.uuid4().hex[:8]
TYPES = [("samples", "count"), ("cpu", "nanoseconds")]
BEFORE = build_pprof({"main;a": [1, 10], "main;b;c": [2, 20]}, types=TYPES, time_ms=10**12)
AFTER = build_pprof({"main;a": [4, 40], "main;d": [3, 30]}, types=TYPES, time_ms=10**12)


@pytest.fixture(scope="module")
def alike(peer, module_serve):
    """Runs a story on both, and checks that they tell the same."""
    ours = module_serve()

    def compare(story):
        told = story(ours)
        assert told == story(peer)
        return told

    return compare


def code_of(client, method, request):
    return getattr(failure(lambda: client.call(method, request)), "code", "ok")


def test_settings(alike):
    def story(client):
        told = [save_setting(client, RUN + name, "1", modifiedAt=50) for name in "ba"]
        told.append(int(save_setting(client, RUN + "b", "2")["setting"]["modifiedAt"]) > 10**12)
        for method, request in [
            ("Set", {"setting": {"name": RUN + "a", "value": "3", "modifiedAt": 50}}),
            ("Set", {"setting": {"name": RUN + "a", "value": "4", "modifiedAt": 49}}),
            ("Set", {}),
            ("Delete", {}),
            ("Delete", {"name": RUN}),
        ]:
            told.append(code_of(client, SETTINGS + method, request))
        told.append([pair for pair in settings_of(client).items() if RUN in pair[0]])
        told.append(client.call(SETTINGS + "Delete", {"name": RUN + "a"}))
        return [*told, RUN + "a" in settings_of(client)]

    assert "already_exists" in alike(story)


def shown(answer):
    graph = json.loads(answer["flamebearerProfile"])
    fields = [answer[key] for key in ("name", "profileType", "profileTypes")]
    return fields, stacks_of(answer), graph["flamebearer"]["numTicks"], graph["timeline"]


@pytest.mark.parametrize("content", [BEFORE, (DATA / "dumps/heap.pb.gz").read_bytes()], ids="ab")
def test_upload_get_and_list(alike, content):
    def story(client):
        made = upload(client, RUN + ".pb.gz", content)
        told = [shown(made), uploads_of(client)[0]["id"] == made["id"]]
        for name in made["profileTypes"]:
            answer = client.call(UPLOADS + "Get", {"id": made["id"], "profile_type": name})
            told.append(shown(answer))
        return [*told, code_of(client, UPLOADS + "Get", {"id": "0" * 32})]

    assert alike(story)[-1] == "not_found"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.collapsed", b"main;a 3\nmain;b;c 4\n"),
        ("a.json", (DATA / "formats/single.flamebearer.json").read_bytes()),
    ],
    ids="ab",
)
def test_other_formats(alike, name, content):
    assert alike(lambda client: stacks_of(upload(client, name, content)))


def test_diff(alike):
    def story(client):
        left, right = (upload(client, RUN, content)["id"] for content in (BEFORE, AFTER))
        request = {"left_id": left, "right_id": right, "profile_type": "cpu"}
        answer = client.call(UPLOADS + "Diff", request)
        graph = json.loads(answer["flamebearerProfile"])
        sides = [(stacks_of(answer, side), graph[f"{side}Ticks"]) for side in ("left", "right")]
        return answer["profileTypes"], graph["metadata"]["format"], sides

    assert alike(story)[2][1] == ({"main;a": 40, "main;d": 30}, 70)
