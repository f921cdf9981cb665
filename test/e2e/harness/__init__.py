"""What the end-to-end tests share. The fixtures are in conftest.py."""

from .client import Client, Reply, RpcError, now_ms, push_series
from .graphs import Stacks, flamegraph_stacks, folded_stacks, is_empty_graph
from .pprof import CPU, Frame, Sample, build_pprof, read_pprof
from .program import DATA, FORNAX, ROOT, SAMPLE, SHARED, go_pprof, missing, need, need_shared, run
from .server import Server, free_port, wait_for

__all__ = [
    "CPU",
    "DATA",
    "FORNAX",
    "ROOT",
    "SAMPLE",
    "SHARED",
    "Client",
    "Frame",
    "Reply",
    "RpcError",
    "Sample",
    "Server",
    "Stacks",
    "build_pprof",
    "flamegraph_stacks",
    "folded_stacks",
    "free_port",
    "go_pprof",
    "is_empty_graph",
    "missing",
    "need",
    "need_shared",
    "now_ms",
    "push_series",
    "read_pprof",
    "run",
    "wait_for",
]
