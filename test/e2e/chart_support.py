"""Renders the Helm chart, and starts its pods as processes, as far as possible as a node would."""

import base64
import json
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from harness import ROOT, Client, Server, free_port, missing, need

CHART = ROOT / "deploy/helm/fornax"
NAMESPACE = "profiling"

# Values that turn on what any mode may have.
EXTRAS: dict[str, Any] = {
    "auth": {"anonymousPush": False},
    "ingress": {
        "enabled": True,
        "className": "ours",
        "hosts": ["profiles.example"],
        "tls": [{"hosts": ["profiles.example"], "secretName": "certificate"}],
        "pushes": True,
    },
    "limits": {"defaults": {"series": 20_000_000}, "overrides": {"shop": {"retention": "90d"}}},
    "networkPolicy": {"enabled": True, "metricsFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
    "prometheusRule": {"enabled": True, "without": ["FornaxScrapeFails"]},
    "remoteWrite": {"url": "http://prometheus:9090/api/v1/write", "existingSecret": "prometheus"},
    "serviceAccount": {"create": True, "annotations": {"azure.workload.identity/client-id": "a"}},
    "serviceMonitor": {"enabled": True, "interval": "15s", "labels": {"release": "prometheus"}},
}


def helm(
    *args: object,
    values: Mapping[str, Any],
    status: int = 0,
    chart: Path = CHART,
    namespace: str = NAMESPACE,
) -> "subprocess.CompletedProcess[str]":
    command = [need("helm"), *map(str, args), str(chart), "--namespace", namespace, "--values=-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def first_chart(directory: Path) -> Path:
    """That of the first release."""
    where = str(CHART.relative_to(ROOT))
    packed = subprocess.run(
        [need("git"), "archive", "b05d00e", where], cwd=ROOT, capture_output=True
    )
    if packed.returncode:
        missing("there is no git history with the first release")
    subprocess.run(["tar", "-x", "-C", directory], input=packed.stdout, check=True)
    return directory / where


def contents_of(holder: Any) -> dict[str, str]:
    """Of a Secret or a ConfigMap."""
    data: dict[str, str] = holder.get("data", {})
    if holder["kind"] == "Secret":
        data = {key: base64.b64decode(text).decode() for key, text in data.items()}
    return {**data, **holder.get("stringData", {})}


class Release:
    """`secrets` are those that exist beside it, by name. Volumes are made in `directory`."""

    def __init__(
        self,
        directory: Path,
        values: Mapping[str, Any],
        secrets: Mapping[str, Mapping[str, str]] | None = None,
        options: Sequence[str] = (),
    ):
        rendered = helm("template", "fornax", *options, values=values).stdout
        self.objects = {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(rendered)}
        self.ports = {4040: free_port(), 9095: free_port()}  # what stands in for each
        self._directory = directory
        self._secrets = dict(secrets or {})
        for (kind, name), secret in self.objects.items():
            if kind == "Secret":
                self._secrets[name] = contents_of(secret)

    def client(self, pod: Server, who: str) -> Client:
        """With one of the chart's tokens, sent as the notes have Grafana send it."""
        pair = f"{who}:{self._secrets['fornax-tokens'][f'{who}-token']}"
        return pod.with_headers(
            {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}
        )

    def selected_by(self, labels: Mapping[str, str]) -> list[str]:
        """The names of the workloads whose pods have these labels."""
        return [
            name
            for (kind, name), workload in self.objects.items()
            if kind in ("Deployment", "StatefulSet")
            and labels.items() <= workload["spec"]["template"]["metadata"]["labels"].items()
        ]

    def _mount(self, spec: Any, name: str, host: str) -> Path:
        claims = [claim["metadata"] for claim in spec.get("volumeClaimTemplates", [])]
        [volume] = [v for v in spec["template"]["spec"]["volumes"] + claims if v["name"] == name]
        path = self._directory / host / name
        path.mkdir(parents=True, exist_ok=True)
        if "secret" in volume:
            files = self._secrets[volume["secret"]["secretName"]]
            for item in volume["secret"].get("items", [{"key": k, "path": k} for k in files]):
                (path / item["path"]).write_text(files[item["key"]])
        if "configMap" in volume:
            for key, text in self.objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (path / key).write_text(text)
        return path

    def start(
        self,
        serve: Callable[..., Server],
        workload: tuple[str, str],
        host: str,
        prefix: Sequence[str] = (),
    ) -> Server:
        """One pod, whose address is `host`. Only paths, ports and where it listens are changed."""
        spec = self.objects[workload]["spec"]
        [container] = spec["template"]["spec"]["containers"]
        mounts = {
            m["mountPath"]: self._mount(spec, m["name"], host) for m in container["volumeMounts"]
        }
        mounted = re.compile(f"(^|=)({'|'.join(mounts)})(?=/|$)")

        def here(text: str) -> str:
            text = mounted.sub(lambda found: f"{found[1]}{mounts[found[2]]}", text)
            text = re.sub(r":(4040|9095)$", lambda found: f":{self.ports[int(found[1])]}", text)
            return text.replace("=:", f"={host}:")

        env: dict[str, str] = {}
        for source in container.get("envFrom", []):
            env |= self._secrets[source["secretRef"]["name"]]
        env |= {variable["name"]: here(variable["value"]) for variable in container["env"]}
        command, *args = map(here, container["args"])
        assert command == "serve"
        return serve(*args, env=env, prefix=prefix)

    def passes_probes(self, workload: tuple[str, str], pod: Server) -> bool:
        [container] = self.objects[workload]["spec"]["template"]["spec"]["containers"]
        ports = {port["name"]: self.ports[port["containerPort"]] for port in container["ports"]}
        probes = [
            container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")
        ]
        for probe in probes:
            assert re.fullmatch(f"{probe['scheme'].lower()}://.*:{ports[probe['port']]}", pod.url)
        return all(pod.get(probe["path"]).status == 200 for probe in probes)
