"""Working a bucket one call at a time. conftest.py has the fixtures."""

import subprocess
from collections.abc import Mapping

from harness import FORNAX
from harness.program import environment

PROGRAMS = FORNAX.parent / "test"
MIB = 1 << 20


class Driver:
    """Runs bucket_driver.c. `opened` and each call are the line that it answered."""

    def __init__(self, url: str, env: Mapping[str, str], timeout_ms: int, *flags: str):
        self.url = url
        self.process = subprocess.Popen(
            [PROGRAMS / "e2e/bucket_driver", url, str(timeout_ms), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment(env),
        )
        self.opened = self._read()

    def _read(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline().strip())

    def __call__(self, line: str) -> str:
        print(line, file=self.process.stdin, flush=True)
        return self._read()

    def ok(self, line: str) -> str:
        code, _, result = self(line).partition(" ")
        assert code == "ok", result
        return result

    def close(self) -> None:
        if self.process.returncode is None:
            self.process.communicate(timeout=60)
        assert self.process.returncode == 0
