"""The issuers of credentials of all three clouds, as one mock, and a gate that checks them.

The emulators check no token, so the gate stands before a store and does.
"""

import base64
import functools
import hashlib
import json
import math
import re
import secrets
import subprocess
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl

from harness import need
from s3_support import Fault, Proxy, Request, Response, Store, signature

ROLE, CLIENT, TENANT = "arn:aws:iam::123456789012:role/fornax", "the-client", "the-tenant"
EMAIL = "fornax@example.iam.gserviceaccount.com"
EC2_ROLES = "/latest/meta-data/iam/security-credentials/"
SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")

# Each way to credentials, and the store that it is tried on.
WAYS = {
    **dict.fromkeys(["irsa", "pod-identity", "ecs", "ec2"], "minio"),
    **dict.fromkeys(["google-file", "google-text", "google-login", "gke"], "gcs-model"),
    **dict.fromkeys(["aks", "azure-secret", "azure-vm"], "azurite"),
}
BY_METADATA = ["ec2", "gke", "azure-vm"]


@functools.cache
def rsa_key() -> tuple[str, int]:
    """As PEM, and its modulus."""
    openssl = need("openssl")
    pem = subprocess.check_output([openssl, "genrsa", "2048"], text=True)
    modulus = subprocess.check_output([openssl, "rsa", "-noout", "-modulus"], input=pem, text=True)
    return pem, int(modulus.partition("=")[2], 16)


def verified_claims(jwt: str) -> dict[str, object]:
    assert re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", jwt)
    header, claims, sign = (base64.urlsafe_b64decode(f"{part}==") for part in jwt.split("."))
    digest = SHA256_INFO + hashlib.sha256(jwt.rpartition(".")[0].encode()).digest()
    padded = b"\0\1" + b"\xff" * (253 - len(digest)) + b"\0" + digest
    assert pow(int.from_bytes(sign), 65537, rsa_key()[1]) == int.from_bytes(padded)
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "key-1"}
    return dict(json.loads(claims))


@dataclass
class Grant:
    id: str
    key: str
    token: str
    expires: float
    proof: str  # what the issuer was shown for it
    uses: int = 0


class Cloud:
    """`env` points every endpoint of fornax at loopback, and has no credentials."""

    def __init__(self, store: Store, directory: Path):
        self.store, self.directory = store, directory
        self.issuer, self.gate = Proxy(store), Proxy(store)
        self.issuer.inject("", lambda request: (self.fault or self.issue)(request), math.inf)
        self.gate.inject("", self._admit, math.inf)
        self.fault: Fault | None = None  # answers in the issuer's place
        self.lifetime = 3600
        self.grants: list[Grant] = []
        self.refusals = 0
        self.proofs: list[str] = []
        self.token_file = directory / "token"
        self.rotate()
        self.url, gate = (f"http://127.0.0.1:{one.port}" for one in (self.issuer, self.gate))
        self.env = {
            **dict.fromkeys(store.env, ""),
            "HOME": str(directory),
            "AWS_ENDPOINT_URL": gate,
            "AWS_ENDPOINT_URL_STS": f"{self.url}/sts",
            "AWS_CONTAINER_SERVICE_ENDPOINT": self.url,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url,
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{gate}/storage/v1/",
            "GCE_METADATA_HOST": self.url.removeprefix("http://"),
            "AZURE_STORAGE_ACCOUNT": "testaccount",
            "AZURE_STORAGE_SERVICE_ENDPOINT": f"{gate}/testaccount",
            "AZURE_AUTHORITY_HOST": f"{self.url}/",
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.url,
        }

    def __enter__(self) -> "Cloud":
        self.issuer.__enter__()
        self.gate.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.issuer.__exit__()
        self.gate.__exit__()

    def rotate(self) -> str:
        """As the kubelet does."""
        self.proofs.append(f"proof+{secrets.token_hex(16)}")
        (self.directory / "next").write_text(f"{self.proofs[-1]}\n")
        (self.directory / "next").rename(self.token_file)
        return self.proofs[-1]

    def revoke(self) -> None:
        for grant in self.grants:
            grant.expires = 0

    def secrets(self) -> list[str]:
        return [*self.proofs, *(text for grant in self.grants for text in (grant.key, grant.token))]

    def google_key(self, **changes: str) -> str:
        key = {"type": "service_account", "client_email": EMAIL, "private_key_id": "key-1"}
        key |= {"private_key": rsa_key()[0], "token_uri": f"{self.url}/google"}
        return json.dumps(key | changes, indent=2)

    def variables(self, way: str) -> dict[str, str]:
        """With the credentials of that way. Those of BY_METADATA need the flag too."""
        token, key = str(self.token_file), self.directory / "key.json"
        entra = {"AZURE_TENANT_ID": TENANT, "AZURE_CLIENT_ID": CLIENT}
        if way == "google-file":
            key.write_text(self.google_key())
        if way == "google-login":
            login = self.directory / ".config/gcloud/application_default_credentials.json"
            login.parent.mkdir(parents=True)
            user = {"client_id": CLIENT, "client_secret": "s", "refresh_token": self.proofs[0]}
            login.write_text(self.google_key(type="authorized_user", **user))
        if way == "google-text":
            return self.env | {"GOOGLE_CREDENTIALS": self.google_key()}
        return self.env | {
            "irsa": {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": token},
            "pod-identity": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token,
            },
            "ecs": {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/credentials/task"},
            "google-file": {"GOOGLE_APPLICATION_CREDENTIALS": str(key)},
            "aks": entra | {"AZURE_FEDERATED_TOKEN_FILE": token},
            "azure-secret": entra | {"AZURE_CLIENT_SECRET": self.proofs[0]},
            "azure-vm": {"AZURE_CLIENT_ID": CLIENT},
        }.get(way, {})

    def _grant(self, proof: str | None = None) -> Grant:
        assert proof is None or proof in self.proofs
        texts = f"ASIA{len(self.grants)}", secrets.token_hex(20), f"t/{secrets.token_hex(600)}+="
        self.grants.append(Grant(*texts, time.time() + self.lifetime, proof or ""))
        return self.grants[-1]

    def _aws_keys(self, proof: str | None = None, as_xml: bool = False) -> Response:
        grant = self._grant(proof)
        end = datetime.fromtimestamp(grant.expires, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        keys = {"AccessKeyId": grant.id, "SecretAccessKey": grant.key, "Expiration": end}
        if not as_xml:
            return Response(200, json.dumps(keys | {"Token": grant.token}).encode())
        keys["SessionToken"] = grant.token
        body = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        for name in (
            "Credentials",
            *(f"AssumeRoleWithWebIdentity{n}" for n in ("Result", "Response")),
        ):
            body = f"<{name}>{body}</{name}>"
        return Response(200, body.encode())

    def _bearer(self, proof: str | None = None, as_text: bool = False) -> Response:
        seconds = str(self.lifetime) if as_text else self.lifetime
        reply = {"access_token": self._grant(proof).token, "expires_in": seconds}
        return Response(200, json.dumps(reply | {"token_type": "Bearer"}).encode())

    def _google(self, form: dict[str, str]) -> Response:
        if form["grant_type"] == "refresh_token":
            assert (form["client_id"], form["client_secret"]) == (CLIENT, "s")
            return self._bearer(form["refresh_token"])
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        claims = verified_claims(form["assertion"])
        now, scope = claims["iat"], "https://www.googleapis.com/auth/devstorage.read_write"
        assert isinstance(now, int) and abs(now - time.time()) < 60
        times = {"iat": now, "exp": now + 3600}
        assert claims == {"iss": EMAIL, "aud": f"{self.url}/google", "scope": scope, **times}
        return self._bearer()

    def _entra(self, form: dict[str, str]) -> Response:
        assert (form["grant_type"], form["client_id"]) == ("client_credentials", CLIENT)
        assert form["scope"] == "https://storage.azure.com/.default"
        if "client_secret" in form:
            return self._bearer(form["client_secret"])
        kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        assert form["client_assertion_type"] == kind
        return self._bearer(form["client_assertion"])

    def issue(self, request: Request) -> Response:
        """A request that the real one would refuse fails an assertion, and gets no answer."""
        path, _, query = request.target.partition("?")
        line, headers = f"{request.method} {path}", request.headers
        form = dict(parse_qsl(request.body.decode() or query))
        assert not request.body or headers["content-type"] == "application/x-www-form-urlencoded"
        if line == "POST /sts/":
            assert (form["Action"], form["Version"]) == ("AssumeRoleWithWebIdentity", "2011-06-15")
            assert (form["RoleArn"], form["RoleSessionName"]) == (ROLE, "fornax")
            return self._aws_keys(form["WebIdentityToken"], as_xml=True)
        if line == "GET /v1/credentials":
            return self._aws_keys(headers["authorization"])
        if line == "GET /v2/credentials/task":
            return self._aws_keys()
        if line == "PUT /latest/api/token":
            assert int(headers["x-aws-ec2-metadata-token-ttl-seconds"]) > 0
            return Response(200, b"session")
        if line in (f"GET {EC2_ROLES}", f"GET {EC2_ROLES}my-role"):
            assert headers["x-aws-ec2-metadata-token"] == "session"
            return Response(200, b"my-role") if path == EC2_ROLES else self._aws_keys()
        if line == "POST /google":
            return self._google(form)
        if line == "GET /computeMetadata/v1/instance/service-accounts/default/token":
            assert headers["metadata-flavor"] == "Google"
            return self._bearer()
        if line == f"POST /{TENANT}/oauth2/v2.0/token":
            return self._entra(form)
        assert line == "GET /metadata/identity/oauth2/token" and headers["metadata"] == "true"
        asked = {"client_id": CLIENT, "resource": "https://storage.azure.com/"}
        assert form == {"api-version": "2018-02-01", **asked}
        return self._bearer(as_text=True)

    def _admit(self, request: Request) -> Response:
        headers = dict(request.headers)
        authorization = headers.pop("authorization")
        token = headers.pop("x-amz-security-token", authorization.removeprefix("Bearer "))
        [grant] = [grant for grant in self.grants if grant.token == token]
        if self.store.name == "S3":
            key_id, names, signed = re.findall(r"=([^,/]+)", authorization)
            assert "x-amz-security-token" in names and key_id == grant.id
            assert signed == signature(request, names.split(";"), grant.key)
        else:
            assert authorization == f"Bearer {token}"
        if time.time() < grant.expires:
            grant.uses += 1
            return self.store.ask(replace(request, headers=headers))
        self.refusals += 1
        code = {"S3": "ExpiredToken", "GCS": "authError", "Azure": "InvalidAuthenticationInfo"}
        return self.store.error(400 if self.store.name == "S3" else 401, code[self.store.name])
