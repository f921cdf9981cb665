"""What the tests of the write routes share."""

from collections.abc import Mapping
from typing import Any

from harness import Client, Reply, now_ms

# For the corpus, whose profiles are old.
ALL_TIME = {"start": 1, "end": now_ms() + 3_600_000}


def ingest(
    client: Client,
    body: bytes | str,
    name: str = "app",
    *,
    status: int = 200,
    content_type: str = "binary/octet-stream",
    **params: object,
) -> Reply:
    """`from` is spelled `start`."""
    params = {"from" if key == "start" else key: value for key, value in params.items()}
    data = body.encode() if isinstance(body, str) else body
    headers = {"Content-Type": content_type}
    reply = client.request(
        "POST", "/ingest", data, params={"name": name, **params}, headers=headers
    )
    assert reply.status == status, reply.text
    return reply


def form(boundary: str = "cut", **parts: bytes) -> dict[str, Any]:
    """The arguments of `ingest` for a multipart body of files."""
    body = b""
    for name, content in parts.items():
        disposition = f'Content-Disposition: form-data; name="{name}"; filename="{name}.bin"'
        body += f"--{boundary}\r\n{disposition}\r\n\r\n".encode() + content + b"\r\n"
    body += f"--{boundary}--\r\n".encode()
    return {"body": body, "content_type": f'multipart/form-data; boundary="{boundary}"'}


def series(client: Client, service: str) -> list[dict[str, str]]:
    request = {"matchers": [f'{{service_name="{service}"}}'], **ALL_TIME}
    with_dotted_names = client.with_headers({"Accept": "*/*; allow-utf8-labelnames=true"})
    found = with_dotted_names.call("Series", request).get("labelsSet", [])
    return [{label["name"]: label["value"] for label in one["labels"]} for one in found]


def stored(client: Client, service: str) -> dict[str, dict[str, int]]:
    """The stacks of each profile type of a service."""
    types = {labels["__profile_type__"] for labels in series(client, service)}
    return {t: client.stacks(f'{{service_name="{service}"}}', t, **ALL_TIME) for t in types}


def visible(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if not name.startswith("__")}
