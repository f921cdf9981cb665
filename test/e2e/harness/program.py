"""Where things are, and running the program once."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[3]
FORNAX = Path(os.environ.get("FORNAX") or ROOT / "build/fornax").resolve()
DATA = ROOT / "test/data"
SAMPLE = DATA / "sample.pb.gz"
# Other people's profiles and the reference tools, which are no part of the repository.
SHARED = ROOT.parent / "shared"

SETTINGS = ("FORNAX_", "AWS_", "AZURE_", "CLOUDSDK_", "GCE_", "GOOGLE_", "STORAGE_EMULATOR_")

SANITIZED = FORNAX.parent.name in ("build-asan", "build-tsan")
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error: ")


def missing(reason: str) -> NoReturn:
    """Skips a test that lacks a tool. CI must have them all, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def need_shared(name: str) -> Path:
    """A file or folder in SHARED. Nothing can install that, so without it CI skips too."""
    if not (SHARED / name).exists():
        pytest.skip(f"there is no ../shared/{name} beside the checkout")
    return SHARED / name


def need(tool: str, hint: str = "") -> str:
    """The path of a program, from PATH or from what ./dev put in .tools."""
    search = os.pathsep.join([os.environ.get("PATH", ""), str(ROOT / ".tools/bin")])
    reason = f"{tool} is not installed" + (hint and f": {hint}")
    return shutil.which(tool, path=search) or missing(reason)


@functools.cache
def go_pprof() -> str:
    """The program behind `go tool pprof`, which takes ten times as long to find as to run."""
    return subprocess.check_output([need("go"), "tool", "-n", "pprof"], text=True).strip()


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, without the settings that would change what the program does or where it connects."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(SETTINGS) and not name.lower().endswith("_proxy")
    }
    return {**kept, **(extra or {})}


def run(
    *args: object,
    stdin: bytes | str = b"",
    status: int | None = 0,
    binary: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    timeout: float = 120,
) -> "subprocess.CompletedProcess[Any]":
    """Runs fornax and asserts its exit status, unless that is None.

    `stderr` is text, and so is `stdout` unless `binary`.
    """
    done = subprocess.run(
        [str(FORNAX), *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        timeout=timeout,
    )
    stderr = done.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(stderr), stderr
    assert status in (None, done.returncode), f"exit status {done.returncode}: {stderr}"
    stdout: bytes | str = done.stdout if binary else done.stdout.decode()
    return subprocess.CompletedProcess(done.args, done.returncode, stdout, stderr)
