"""A real OpenTelemetry collector on loopback, and a relay that can lose fornax's replies."""

import contextlib
import json
import socket
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cluster_support import new_address
from harness import ROOT, Client, missing, need, wait_for
from harness.program import environment

GATE = "--feature-gates=service.profilesSupport"


def build_collector() -> Path:
    source, program = ROOT / "test/e2e/collector", ROOT / "build/collector"
    fetched = subprocess.run([need("go"), "list", "-deps"], cwd=source, capture_output=True)
    if fetched.returncode:
        missing(f"Go is too old, or cannot fetch the collector: {fetched.stderr.decode()}")
    subprocess.run([need("go"), "build", "-buildvcs=false", "-o", program], cwd=source, check=True)
    return program


class Collector:
    """Each exporter has a pipeline and a receiver of its own. `inputs` has those, by exporter."""

    def __init__(self, program: Path, directory: Path, exporters: Mapping[str, Any]):
        receivers, pipelines, self.inputs = {}, {}, {}
        for number, exporter in enumerate(exporters):
            address, receiver = new_address(), f"otlp/{number}"
            receivers[receiver] = {"protocols": {"http": {"endpoint": address}}}
            pipelines[f"profiles/{number}"] = {"receivers": [receiver], "exporters": [exporter]}
            self.inputs[exporter] = Client(f"http://{address}")
        config = {
            "receivers": receivers,
            "exporters": exporters,
            "service": {"pipelines": pipelines},
        }
        (directory / "collector.yaml").write_text(json.dumps(config))
        self._log = directory / "collector.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [program, GATE, "--config=collector.yaml"],
                cwd=directory,
                env=environment(),
                stdout=log,
                stderr=log,
            )

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, self._log.read_text()
        return "Everything is ready" in self._log.read_text()

    def errors(self, level: str) -> list[tuple[str, str]]:
        """The exporter and the cause of each. A retry is "info", and a loss is "error"."""
        entries = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [
            (entry.get("otelcol.component.id", ""), entry.get("error") or entry["message"])
            for entry in entries
            if entry["level"] == level and ("error" in entry or "message" in entry)
        ]

    def __enter__(self) -> "Collector":
        wait_for(self._is_ready, "the collector")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()


class Relay:
    """Passes connections on to `target`. While it `is_mute`, nothing comes back."""

    def __init__(self, target: str):
        self.is_mute = False
        self._target = target.split(":")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        host, port = self._target
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection((host, int(port))) as to,
        ):
            threading.Thread(target=self._copy, args=[client, to, False], daemon=True).start()
            self._copy(to, client, True)

    def _copy(self, source: socket.socket, sink: socket.socket, is_reply: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not (is_reply and self.is_mute):
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
