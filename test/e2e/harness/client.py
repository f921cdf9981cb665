"""HTTP and Connect calls to a server, fornax or Pyroscope."""

import base64
import http.client
import json
import ssl
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from .graphs import Stacks, flamegraph_stacks
from .pprof import CPU, build_pprof

HOUR_MS = 3_600_000


def now_ms() -> int:
    return time.time_ns() // 10**6


def push_series(labels: Mapping[str, str], *profiles: bytes) -> dict[str, Any]:
    """One series of a Push request, as JSON has it."""
    return {
        "labels": [{"name": name, "value": value} for name, value in labels.items()],
        "samples": [{"rawProfile": base64.b64encode(profile).decode()} for profile in profiles],
    }


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)


class RpcError(Exception):
    """`code` is Connect's, such as "invalid_argument", and `status` is HTTP's."""

    def __init__(self, reply: Reply):
        try:
            error = reply.json()
        except ValueError:
            error = {"message": reply.text}
        self.status = reply.status
        self.code: str = error.get("code", "")
        self.message: str = error.get("message", "")
        super().__init__(f"{self.status} {self.code}: {self.message}")


class Client:
    """`headers` go with every request. Any thread: each request has its own connection."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
    ):
        self.url = url
        self.headers = dict(headers or {})
        self.tls = tls

    def with_headers(self, headers: Mapping[str, str]) -> "Client":
        return Client(self.url, {**self.headers, **headers}, self.tls)

    def tenant(self, name: str) -> "Client":
        return self.with_headers({"X-Scope-OrgID": name})

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> Reply:
        """Gives any reply, an error too."""
        url = urlsplit(self.url)
        connection = (
            http.client.HTTPSConnection(url.netloc, timeout=timeout, context=self.tls)
            if url.scheme == "https"
            else http.client.HTTPConnection(url.netloc, timeout=timeout)
        )
        target = url.path.rstrip("/") + path + ("?" + urlencode(params, True) if params else "")
        try:
            connection.request(method, target, body, {**self.headers, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, params: Mapping[str, object] | None = None) -> Reply:
        return self.request("GET", path, params=params)

    def call(self, method: str, request: Mapping[str, Any] | None = None) -> Any:
        """Connect with JSON; raises RpcError. A bare method name is QuerierService's."""
        path = f"/{method}" if "/" in method else f"/querier.v1.QuerierService/{method}"
        body = json.dumps(request or {}).encode()
        reply = self.request("POST", path, body, headers={"Content-Type": "application/json"})
        if reply.status != 200:
            raise RpcError(reply)
        return reply.json()

    def push(
        self,
        profile: bytes | Mapping[str, int | Sequence[int]],
        service: str = "app",
        labels: Mapping[str, str] | None = None,
        *,
        name: str = "process_cpu",
        time_ms: int | None = None,
    ) -> None:
        """pprof bytes, or stacks, which are timed at `time_ms` or now."""
        if not isinstance(profile, bytes):
            profile = build_pprof(profile, time_ms=now_ms() if time_ms is None else time_ms)
        pairs = {"__name__": name, "service_name": service, **(labels or {})}
        self.call("push.v1.PusherService/Push", {"series": [push_series(pairs, profile)]})

    def select(
        self, method: str, selector: str = "{}", profile_type: str = CPU, **more: Any
    ) -> Any:
        """A call with the usual selection; unless `start` and `end` say otherwise, about now."""
        now = now_ms()
        request = {"profileTypeID": profile_type, "labelSelector": selector}
        return self.call(method, {**request, "start": now - HOUR_MS, "end": now + HOUR_MS, **more})

    def stacks(self, selector: str = "{}", profile_type: str = CPU, **more: Any) -> Stacks:
        """The flame graph, with as many nodes as Pyroscope too will give."""
        more = {"maxNodes": 1 << 20, **more}
        answer = self.select("SelectMergeStacktraces", selector, profile_type, **more)
        return flamegraph_stacks(answer["flamegraph"])

    def metric(self, name: str, **labels: str) -> float:
        """The sum of that metric's series that have these labels."""
        total, text = 0.0, self.get("/metrics").text
        family = name.removesuffix("_count")
        assert f"# TYPE {name} " in text or f"# TYPE {family} histogram" in text, f"no {name}"
        for line in text.splitlines():
            series, _, value = line.rpartition(" ")
            found, _, rest = series.partition("{")
            if found == name and all(f',{k}="{v}"' in f",{rest}" for k, v in labels.items()):
                total += float(value)
        return total
