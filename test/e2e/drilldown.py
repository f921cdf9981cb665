"""The calls for settings and uploads, in the form in which Profiles Drilldown sends them."""

import base64
import json
from typing import Any

from harness import Client, Stacks, flamegraph_stacks

SETTINGS = "settings.v1.SettingsService/"
UPLOADS = "adhocprofiles.v1.AdHocProfileService/"


def save_setting(client: Client, name: str, value: str, **more: object) -> Any:
    return client.call(SETTINGS + "Set", {"setting": {"name": name, "value": value, **more}})


def settings_of(client: Client) -> dict[str, str]:
    found = client.call(SETTINGS + "Get").get("settings", [])
    return {setting["name"]: setting.get("value", "") for setting in found}


def upload(client: Client, name: str, content: bytes, **more: object) -> Any:
    request = {"name": name, "profile": base64.b64encode(content).decode(), **more}
    return client.call(UPLOADS + "Upload", request)


def uploads_of(client: Client) -> list[Any]:
    return list(client.call(UPLOADS + "List").get("profiles", []))


def stacks_of(answer: Any, side: str | None = None) -> Stacks:
    return flamegraph_stacks(json.loads(answer["flamebearerProfile"]), side)
