"""Kubernetes's API server and controllers on loopback. There is no node, so pods stay pending."""

import contextlib
import json
import secrets
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Client, Reply, free_port, need, wait_for
from harness.program import environment
from transport import JSON, make_certificate

GROUPS = {"Deployment": "/apis/apps/v1", "StatefulSet": "/apis/apps/v1"}


@contextlib.contextmanager
def running(directory: Path, program: str, *args: str) -> Iterator["subprocess.Popen[bytes]"]:
    with (directory / f"{program}.log").open("ab") as log:
        process = subprocess.Popen(
            [need(program), *args], stdout=log, stderr=log, env=environment()
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Kubernetes:
    def __init__(self, directory: Path):
        self.directory = directory
        self.config = directory / "config"
        self._certificate, self._key = make_certificate(directory / "tls")
        self._port, self._token = free_port(), secrets.token_hex()
        trust = ssl.create_default_context(cafile=self._certificate)
        bearer = {"Authorization": f"Bearer {self._token}"}
        self.api = Client(f"https://127.0.0.1:{self._port}", bearer, trust)
        cluster = {"server": self.api.url, "certificate-authority": str(self._certificate)}
        config = {
            "clusters": [{"name": "ours", "cluster": cluster}],
            "users": [{"name": "ours", "user": {"token": self._token}}],
            "contexts": [{"name": "ours", "context": {"cluster": "ours", "user": "ours"}}],
            "current-context": "ours",
        }
        self.config.touch(0o600)
        self.config.write_text(json.dumps(config))

    @contextlib.contextmanager
    def serving(self) -> Iterator["Kubernetes"]:
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        users = self.directory / "users"
        users.write_text(f"{self._token},admin,admin,system:masters\n")
        etcd = [
            f"--data-dir={self.directory}/etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            "--unsafe-no-fsync",
        ]
        server = [
            f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self._certificate}",
            f"--tls-private-key-file={self._key}",
            f"--token-auth-file={users}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={self._certificate}",
            f"--service-account-signing-key-file={self._key}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--feature-gates=MaxUnavailableStatefulSet=true",
        ]
        with (
            running(self.directory, "etcd", *etcd),
            running(self.directory, "kube-apiserver", *server) as process,
        ):
            wait_for(lambda: self._is_ready(process), "the API server")
            yield self

    def _is_ready(self, process: "subprocess.Popen[bytes]") -> bool:
        assert process.poll() is None, (self.directory / "kube-apiserver.log").read_text()
        with contextlib.suppress(ConnectionError):
            return self.api.get("/readyz").status == 200
        return False

    def controllers(self, *flags: str) -> contextlib.AbstractContextManager[object]:
        """Those that make pods and claims."""
        return running(
            self.directory,
            "kube-controller-manager",
            f"--kubeconfig={self.config}",
            "--controllers=serviceaccount,deployment,replicaset,statefulset",
            "--secure-port=0",
            "--leader-elect=false",
            *flags,
        )

    def create(self, path: str, thing: Any) -> None:
        reply = self.api.request("POST", path, json.dumps(thing).encode(), headers=JSON)
        assert reply.status == 201, reply.text

    def path(self, namespace: str, kind: str, name: str = "") -> str:
        return f"{GROUPS.get(kind, '/api/v1')}/namespaces/{namespace}/{kind.lower()}s/{name}"

    def all(self, namespace: str, kind: str) -> dict[str, Any]:
        items = self.api.get(self.path(namespace, kind)).json()["items"]
        return {item["metadata"]["name"]: item for item in items}

    def apply(self, thing: Any) -> Reply:
        """As `kubectl apply --server-side --force-conflicts`."""
        about = thing["metadata"]
        return self.api.request(
            "PATCH",
            self.path(about["namespace"], thing["kind"], about["name"]),
            json.dumps(thing).encode(),
            params={"fieldManager": "tests", "force": "true", "fieldValidation": "Strict"},
            headers={"Content-Type": "application/apply-patch+yaml"},
        )
