"""The benchmarks. A ratio is of two things measured in this run; docs/performance.md says how."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import cluster
import files
import serving
from target import Peer

ALONE: dict[str, Callable[[Path], None]] = {
    "convert": files.convert,
    "repair": files.repair,
    "text": files.text,
    "loops": files.loops,
    "cluster": cluster.cluster,
}
BESIDE_PEER = {
    "hour": serving.hour,
    "day": serving.day,
    "wide": serving.wide,
    "fleet": serving.fleet,
}


def main() -> None:
    known = [*ALONE, *BESIDE_PEER]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{', '.join(known)}; by default all"
    )
    parser.add_argument(
        "--peer", metavar="URL", help="a Pyroscope on this machine, to compare with"
    )
    parser.add_argument("--peer-grpc", metavar="HOST:PORT", help="its gRPC port, for its size")
    parser.add_argument(
        "--peer-restart", metavar="COMMAND", help="a shell command that restarts it"
    )
    parser.add_argument("--day-hours", type=int, default=24, metavar="N", help="shortens day")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(known):
        parser.error(f"no suite is called {unknown.pop()}")

    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    print(f"{len(os.sched_getaffinity(0))} cores{model.strip()}. A ratio above 1 favours fornax.")
    peer = Peer(args.peer, args.peer_grpc, args.peer_restart) if args.peer else None
    session = serving.Session(peer, args.day_hours)
    for name in args.suites or known:
        with tempfile.TemporaryDirectory(prefix="fornax-bench-") as scratch:
            if name in ALONE:
                ALONE[name](Path(scratch))
            else:
                BESIDE_PEER[name](Path(scratch), session)


if __name__ == "__main__":
    main()
