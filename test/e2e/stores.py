"""The object stores beside SeaweedFS: MinIO, Azurite, fake-gcs-server and a model of GCS."""

import base64
import hmac
import html
import json
import re
from collections.abc import Callable
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from gcs_model import GcsModel, gcs_error
from harness import ROOT, missing, need
from s3_support import KEY_ID, SECRET, Proxy, Request, Response, Store, error

KMS_KEY = "test-key"
ACCOUNT, ACCOUNT_KEY = "testaccount", base64.b64encode(b"only for these tests").decode()
AZURE_VERSION = "2021-08-06"


class Minio(Store):
    def __init__(self, directory: Path):
        minio = need("minio")
        super().__init__()
        env = {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(directory)}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "GOMAXPROCS": "1", "GOGC": "400"}
        env["MINIO_KMS_SECRET_KEY"] = f"{KMS_KEY}:{base64.b64encode(bytes(range(32))).decode()}"
        self._run([minio, "server", "data", f"--address=127.0.0.1:{self.port}"], directory, env)


def azure_hmac(text: str) -> str:
    digest = hmac.digest(base64.b64decode(ACCOUNT_KEY), text.encode(), "sha256")
    return base64.b64encode(digest).decode()


class Azurite(Store):
    name, scheme = "Azure", "azure"

    def __init__(self, directory: Path):
        program = ROOT / "test/azurite/node_modules/.bin/azurite-blob"
        if not program.exists():
            missing("Azurite is not installed: ./dev test installs it")
        super().__init__()
        flags = ["--blobHost=127.0.0.1", f"--blobPort={self.port}", "--blobKeepAliveTimeout=120"]
        flags += ["--disableTelemetry", "--inMemoryPersistence", "--silent"]
        env = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
        self._run([need("node"), str(program), *flags], directory, env)

    def variables(self, port: int) -> dict[str, str]:
        return {
            "AZURE_STORAGE_SERVICE_ENDPOINT": f"http://127.0.0.1:{port}/{ACCOUNT}",
            "AZURE_STORAGE_ACCOUNT": ACCOUNT,
            "AZURE_STORAGE_KEY": ACCOUNT_KEY,
        }

    def _make_bucket(self) -> bool:
        request = Request("PUT", f"/{ACCOUNT}/fornax?restype=container")
        return self.ask(request, timeout=2).status in (201, 409)

    def error(self, status: int, code: str) -> Response:
        return replace(error(status, code), headers={"x-ms-error-code": code})

    def ask(self, request: Request, timeout: float = 60) -> Response:
        headers = {**request.headers, "x-ms-date": formatdate(usegmt=True)}
        headers |= {"x-ms-version": AZURE_VERSION}
        path, _, query = request.target.partition("?")
        usual = "content-md5 content-type date if-modified-since if-match if-none-match"
        usual += " if-unmodified-since range"
        lines = [request.method, "", "", str(len(request.body) or "")]
        lines += [headers.get(name, "") for name in usual.split()]
        lines += [f"{name}:{headers[name]}" for name in sorted(headers) if name[:5] == "x-ms-"]
        lines += [f"/{ACCOUNT}{path}", *(f"{k}:{v}" for k, v in sorted(parse_qsl(query)))]
        headers["authorization"] = f"SharedKey {ACCOUNT}:" + azure_hmac("\n".join(lines))
        return self.send(replace(request, headers=headers), timeout)

    def _request_for(self, method: str, path: str, body: bytes) -> Request:
        return Request(method, f"/{ACCOUNT}/{quote(path)}", {"x-ms-blob-type": "BlockBlob"}, body)

    def _list(self, prefix: str) -> list[str]:
        query = f"comp=list&prefix={prefix}%2F&restype=container"
        reply = self.ask(Request("GET", f"/{ACCOUNT}/fornax?{query}"))
        assert reply.status == 200, reply.body
        return [html.unescape(n) for n in re.findall("<Name>(.*?)</Name>", reply.body.decode())]


class Gcs(Store):
    name, scheme = "GCS", "gs"

    def variables(self, port: int) -> dict[str, str]:
        return {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}"}

    def line_of(self, request: Request) -> str:
        path, _, query = request.target.partition("?")
        if not path.startswith("/upload/"):
            return f"{request.method} {unquote(path)}" + (query and f"?{query}")
        method = "PUT" if "uploadType=media" in query else request.method
        name = dict(parse_qsl(query)).get("name", "")
        return f"{method} {path}/{name}?{query}"

    def error(self, status: int, code: str) -> Response:
        return gcs_error(status, code, "told to")

    def ask(self, request: Request, timeout: float = 60) -> Response:
        return self.send(request, timeout)

    def _request_for(self, method: str, path: str, body: bytes) -> Request:
        bucket, _, key = path.partition("/")
        objects, name = f"/storage/v1/b/{bucket}/o", quote(key, safe="")
        if method == "PUT":
            return Request("POST", f"/upload{objects}?uploadType=media&name={name}", body=body)
        return Request(method, f"{objects}/{name}" + ("?alt=media" if method == "GET" else ""))

    def _list(self, prefix: str) -> list[str]:
        reply = self.ask(Request("GET", f"/storage/v1/b/fornax/o?prefix={prefix}%2F"))
        assert reply.status == 200, reply.body
        return [item["name"] for item in json.loads(reply.body).get("items", [])]


class FakeGcsServer(Gcs):
    def __init__(self, directory: Path):
        program = need("fake-gcs-server", "./dev test --stores builds it")
        super().__init__()
        flags = ["-scheme=http", "-host=127.0.0.1", f"-port={self.port}", "-backend=memory"]
        self._run([program, *flags, "-log-level=error"], directory, {"GOGC": "400"})

    def _make_bucket(self) -> bool:
        request = Request("POST", "/storage/v1/b", body=b'{"name": "fornax"}')
        return self.ask(request, timeout=2).status in (200, 409)


class ModelledGcs(Gcs):
    def __init__(self, _: Path):
        super().__init__()
        self._model = GcsModel()
        self._front = Proxy(self).__enter__()
        self.port = self._front.port

    def is_ready(self) -> bool:
        return True

    def stop(self) -> None:
        self._front.__exit__()

    def send(self, request: Request, timeout: float = 60) -> Response:
        return self._model.answer(request)


STORES: dict[str, Callable[[Path], Store]] = {
    "minio": Minio,
    "azurite": Azurite,
    "fake-gcs-server": FakeGcsServer,
    "gcs-model": ModelledGcs,
}
