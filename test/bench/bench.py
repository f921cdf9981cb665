"""The benchmarks. A ratio is of two things measured in this run; docs/performance.md says how."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import files
import findings
import gate
import large
import levels
import neighbours
import serving
import shops
import symbols
from harness import FORNAX
from on_s3 import cluster, follow, join, live, month, scale
from on_s3.pods import Options
from target import Peer

ALONE: dict[str, Callable[[Path], None]] = {
    "convert": files.convert,
    "repair": files.repair,
    "text": files.text,
    "loops": files.loops,
    "levels": levels.levels,
    "groups": large.groups,
    "cluster": cluster.cluster,
    "neighbours": neighbours.neighbours,
}
ONLY_IF_NAMED = {
    "gate": gate.gate,
    "findings": findings.speed,
    "stories": findings.rates,
    "planted": findings.planted,
    "shops": shops.shops,
}
BESIDE_PEER = {
    "hour": serving.hour,
    "day": serving.day,
    "wide": large.wide,
    "fleet": serving.fleet,
}
ON_S3 = {
    "live": live.live,
    "month": month.month,
    "scale": scale.scale,
    "join": join.join,
    "follow": follow.follow,
}

PEER_ON_S3 = """For live and follow, the command of --peer-restart also starts the peer. These
variables say where its data belongs: AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY,
PEER_BUCKET, PEER_PREFIX and, for its local files, PEER_DIRECTORY. With PEER_MULTI_TENANT=true, the
peer must keep tenants apart."""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_s3_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the suites on S3", PEER_ON_S3)
    for name, default, effect in (
        ("--services", 200, "of live and month"),
        ("--live-seconds", 120, "of counted pushes; 1200 shows whether the blocks level off"),
        ("--join-seconds", 180, "of pushes before the querier starts"),
        ("--follow-seconds", 1200, "of pushes; the peer deletes nothing before 900"),
        ("--month-days", 30, "shortens month"),
        ("--month-pods", 1, "of each service"),
        ("--patience", 130, "seconds to wait for an answer, or for a querier to be ready"),
    ):
        text = f"{effect} ({default})"
        group.add_argument(name, type=positive, default=default, metavar="N", help=text)
    group.add_argument(
        "--month-keep", type=Path, metavar="DIR", help="keeps month's store there for the next run"
    )


def parse_arguments() -> argparse.Namespace:
    usual = [*ALONE, "symbols", *BESIDE_PEER]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        default=usual,
        metavar="SUITE",
        help=f"by default {', '.join(usual)}; only if named, {', '.join(ONLY_IF_NAMED)}; "
        f"on S3, and only if named, {', '.join(ON_S3)}",
    )
    parser.add_argument("--program", type=Path, metavar="PATH", help="another fornax to measure")
    parser.add_argument(
        "--peer", metavar="URL", help="a Pyroscope on this machine, to compare with"
    )
    parser.add_argument("--peer-grpc", metavar="HOST:PORT", help="its gRPC port, for its size")
    parser.add_argument(
        "--peer-restart", metavar="COMMAND", help="a shell command that restarts it"
    )
    parser.add_argument(
        "--peer-bucket",
        type=Path,
        metavar="DIR",
        help="its bucket, such as data/v2/shared: hour and day are also read there, and imported",
    )
    parser.add_argument(
        "--peer-loaded",
        action="store_true",
        help="it holds hour and day from an earlier run: measure only what --peer-bucket adds",
    )
    parser.add_argument("--day-hours", type=int, default=24, metavar="N", help="shortens day")
    parser.add_argument(
        "--debug-file", type=Path, metavar="PATH", help="for symbols, in place of one that it links"
    )
    add_s3_options(parser)
    args = parser.parse_args()
    if unknown := set(args.suites) - {*usual, *ONLY_IF_NAMED, *ON_S3}:
        parser.error(f"no suite is called {unknown.pop()}")
    if args.program and not (args.program.is_file() and os.access(args.program, os.X_OK)):
        parser.error(f"{args.program} is not a program")
    if "live" in args.suites and args.peer and not args.peer_restart:
        parser.error("live needs --peer-restart, to put the peer on its S3 server")
    if ("follow" in args.suites or args.peer_bucket) and not (args.peer and args.peer_restart):
        parser.error("follow and --peer-bucket need --peer and --peer-restart")
    if args.peer_loaded and not (args.peer_bucket and set(args.suites) <= {"hour", "day"}):
        parser.error("--peer-loaded needs --peer-bucket, and is only for hour and day")
    return args


def main() -> None:
    args = parse_arguments()
    if args.program and args.program.resolve() != FORNAX:  # which is read once, on import
        env = {**os.environ, "FORNAX": str(args.program)}
        os.execve(sys.executable, [sys.executable, *sys.argv], env)

    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    print(f"{len(os.sched_getaffinity(0))} cores{model.strip()}. A ratio above 1 favours fornax.")
    peer = Peer(args.peer, args.peer_grpc, args.peer_restart) if args.peer else None
    bucket = args.peer_bucket and args.peer_bucket.resolve()
    session = serving.Session(peer, args.day_hours, bucket, args.peer_loaded)
    options = Options(
        peer,
        args.services,
        args.live_seconds,
        args.join_seconds,
        args.follow_seconds,
        args.month_days,
        args.month_pods,
        args.month_keep,
        args.patience,
    )
    for name in args.suites:
        with tempfile.TemporaryDirectory(prefix="fornax-bench-") as scratch:
            if suite := (ALONE | ONLY_IF_NAMED).get(name):
                suite(Path(scratch))
            elif name == "symbols":
                symbols.symbols(Path(scratch), args.debug_file and args.debug_file.resolve())
            elif name in ON_S3:
                ON_S3[name](Path(scratch), options)
            else:
                BESIDE_PEER[name](Path(scratch), session)


if __name__ == "__main__":
    main()
