"""The way from one process to S3, which delays its requests and counts them."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from measure import PROGRAMS, size
from s3_support import variables

DELAY = "20ms"

Key = tuple[str, str]  # a method, and the first word of the objects' keys, such as "blocks"


@dataclass
class Traffic:
    """Bytes include the headers."""

    asked: Counter[Key] = field(default_factory=Counter)
    sent: Counter[Key] = field(default_factory=Counter)
    received: Counter[Key] = field(default_factory=Counter)

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(*(counts + vars(other)[name] for name, counts in vars(self).items()))

    def __sub__(self, earlier: "Traffic") -> "Traffic":
        return Traffic(*(counts - vars(earlier)[name] for name, counts in vars(self).items()))

    def only(self, *words: str) -> "Traffic":
        """The part with any of these methods or kinds."""
        parts = vars(self).values()
        return Traffic(
            *(Counter({k: n for k, n in part.items() if set(k) & set(words)}) for part in parts)
        )

    @property
    def requests(self) -> int:
        return self.asked.total()

    @property
    def written(self) -> int:
        return self.only("PUT", "POST").sent.total()

    @property
    def read(self) -> int:
        return self.only("GET").received.total()

    def __str__(self) -> str:
        return ", ".join(
            f"{n:,} {' '.join(key)} {size(self.sent[key] + self.received[key])}"
            for key, n in self.asked.most_common()
        )


def together(parts: Iterable[Traffic]) -> Traffic:
    return sum(parts, Traffic())


class Link:
    """A proxy before the S3 server at `port`. `env` points a process at it."""

    def __init__(self, port: int):
        command = [str(PROGRAMS / "delay"), "--to", str(port), "--delay", DELAY]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1, text=True
        )
        self.env = variables(int(self._read()))

    def _read(self) -> str:
        assert self._process.stdout
        return self._process.stdout.readline()

    def traffic(self) -> Traffic:
        """So far. A request counts as it arrives, and bytes as they pass."""
        assert self._process.stdin
        self._process.stdin.write("\n")
        traffic = Traffic()
        for method, kind, *figures in json.loads(self._read()):
            for counts, figure in zip(vars(traffic).values(), figures, strict=True):
                counts[method, kind] = figure
        return traffic

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
