"""The JSON API of GCS as Google documents it, for one bucket named fornax.

It has what fake-gcs-server lacks: the real words for what is missing, conditional reads, checksums
that are checked, and parts of an upload that can be sent again.
"""

import base64
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, unquote

from s3_support import Request, Response
from store_support import crc32c

NO_BUCKET = "The specified bucket does not exist."


def gcs_error(status: int, reason: str, message: str) -> Response:
    details = [{"message": message, "domain": "global", "reason": reason}]
    body = {"error": {"code": status, "message": message, "errors": details}}
    return Response(status, json.dumps(body).encode())


@dataclass
class _Object:
    content: bytes
    about: dict[str, str]


@dataclass
class _Session:
    content: bytearray = field(default_factory=bytearray)
    reply: Response | None = None  # once it is finished


class GcsModel:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._objects: dict[str, _Object] = {}
        self._sessions: dict[str, _Session] = {}
        self._numbers = itertools.count(1_700_000_000_000_000)

    def answer(self, request: Request) -> Response:
        path, _, text = request.target.partition("?")
        query = dict(parse_qsl(text))
        route = re.fullmatch("(/upload)?/storage/v1/b/fornax/o(?:/([^/]+))?", path)
        if not route:  # a missing bucket shows only in a listing or a write
            return _not_found(f"No such object: {path}" if "/o/" in path else NO_BUCKET, query)
        with self._lock:
            if "upload_id" in query:
                return self._resume(request, query)
            if route[1]:
                return self._begin(request, query)
            if route[2]:
                return self._reach(request, unquote(route[2]), query)
            return self._list(query)

    def _reach(self, request: Request, name: str, query: dict[str, str]) -> Response:
        if name not in self._objects:
            return _not_found(f"No such object: fornax/{name}", query)
        if request.method == "DELETE":
            del self._objects[name]
            return Response(204)
        assert query["alt"] == "media"
        found = self._objects[name]
        headers, size = {"x-goog-generation": found.about["generation"]}, len(found.content)
        if query.get("ifGenerationNotMatch") == found.about["generation"]:
            return Response(304)
        if "range" not in request.headers:
            return Response(200, found.content, headers)
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        if first >= size:
            return Response(416, b"Request range not satisfiable")
        headers["content-range"] = f"bytes {first}-{min(last, size - 1)}/{size}"
        return Response(206, found.content[first : last + 1], headers)

    def _store(self, request: Request, query: dict[str, str], content: bytes) -> Response:
        name, crc = query["name"], base64.b64encode(crc32c(content)).decode()
        if request.headers.get("x-goog-hash", f"crc32c={crc}") != f"crc32c={crc}":
            return gcs_error(400, "invalid", "Provided CRC32C doesn't match calculated CRC32C.")
        current = self._objects[name].about["generation"] if name in self._objects else "0"
        if query.get("ifGenerationMatch", current) != current:
            return gcs_error(412, "conditionNotMet", "A pre-condition did not hold.")
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        about = {"name": name, "size": str(len(content)), "updated": now, "crc32c": crc}
        self._objects[name] = _Object(content, about | {"generation": str(next(self._numbers))})
        return Response(200, json.dumps(self._objects[name].about).encode())

    def _begin(self, request: Request, query: dict[str, str]) -> Response:
        assert request.method == "POST"
        if query["uploadType"] == "media":
            return self._store(request, query, request.body)
        session = str(next(self._numbers))
        self._sessions[session] = _Session()
        url = f"http://{request.headers['host']}/upload/storage/v1/b/fornax/o"
        url += f"?uploadType=resumable&name={quote(query['name'], safe='')}&upload_id={session}"
        return Response(200, headers={"location": url})

    def _resume(self, request: Request, query: dict[str, str]) -> Response:
        session = self._sessions.get(query["upload_id"])
        if not session:
            return Response(404, b"Not Found")
        if request.method == "DELETE":
            del self._sessions[query["upload_id"]]
            return gcs_error(499, "clientClosedRequest", "Client Closed Request")
        if session.reply:
            return session.reply
        first, last, total = re.split("[-/]", request.headers["content-range"].split()[1])
        assert int(first) <= len(session.content) and int(last) + 1 - int(first) == len(
            request.body
        )
        assert total != "*" or len(request.body) % (256 << 10) == 0
        session.content += request.body[len(session.content) - int(first) :]
        if total != str(len(session.content)):
            return Response(308, headers={"range": f"bytes=0-{len(session.content) - 1}"})
        session.reply = self._store(request, query, bytes(session.content))
        return session.reply

    def _list(self, query: dict[str, str]) -> Response:
        prefix, start = (
            query.get("prefix", ""),
            query.get("pageToken", query.get("startOffset", "")),
        )
        names = [name for name in self._objects if name.startswith(prefix) and name >= start]
        if "delimiter" in query:
            names = [prefix + re.sub("/.*", "/", name.removeprefix(prefix)) for name in names]
        names, size = sorted(set(names)), int(query.get("maxResults", 1000))
        page = {
            "kind": "storage#objects",
            "nextPageToken": "".join(names[size : size + 1]),
            "prefixes": [name for name in names[:size] if name not in self._objects],
            "items": [self._objects[name].about for name in names[:size] if name in self._objects],
        }
        return Response(200, json.dumps({k: v for k, v in page.items() if v}).encode())


def _not_found(message: str, query: dict[str, str]) -> Response:
    if query.get("alt") == "media":
        return Response(404, message.encode())
    return gcs_error(404, "notFound", message)
