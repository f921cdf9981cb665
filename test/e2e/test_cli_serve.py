"""`serve`: starting, settings and stopping."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import time

import pytest

from harness import (
    FORNAX,
    ROOT,
    SAMPLE,
    RpcError,
    build_pprof,
    missing,
    need,
    now_ms,
    read_pprof,
    run,
    wait_for,
)
from harness.program import environment

FREE_PORTS = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]


def test_files_end_now_and_leave_nothing_behind(serve):
    before = now_ms()
    server = serve(SAMPLE, SAMPLE, "--no-go-fixes")
    profile = read_pprof(SAMPLE.read_bytes())
    twice = {stack: 2 * value for stack, value in profile.stacks().items()}
    length = profile.duration_ns // 10**6
    around = {"start": before - length - 1001, "end": now_ms() - length}
    assert server.stacks('{service_name="sample"}', **around) == twice
    server.stop()
    assert not server.data.exists()


def test_a_file_that_covers_hours_is_found_in_the_last_minutes(serve, tmp_path):
    path = tmp_path / "long.pb.gz"
    path.write_bytes(build_pprof({"f": 1}, duration_ms=3 * 3_600_000))
    server = serve(path)
    run("push", path, "--url", server.url)
    assert server.stacks(start=now_ms() - 5 * 60_000, end=now_ms()) == {"f": 2}


def own_mounts():
    prefix = [need("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        missing("this system allows no mount namespace")
    return prefix


def in_cgroup(directory):
    """A directory stands in for the cgroups, with the files of both versions at their roots."""
    (directory / "memory").mkdir(exist_ok=True)
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    return [*own_mounts(), "sh", "-c", script, str(directory)]


def set_memory_high(directory, mib):
    for name in "memory.high", "memory/memory.high":
        (directory / name).write_text(f"{mib << 20}\n")


def test_the_limits_of_a_cgroup_are_the_defaults(serve, tmp_path):
    files = {
        "memory.max": 300 << 20,
        "cpu.max": "50000 100000",
        "memory/memory.limit_in_bytes": 300 << 20,
        "cpu/cpu.cfs_quota_us": 50000,
        "cpu/cpu.cfs_period_us": 100000,
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    server = serve(prefix=in_cgroup(tmp_path))
    assert "memory_limit_mib=300 threads=1 " in server.log

    for mib in 200, 280:
        set_memory_high(tmp_path, mib)
        changed = f'has changed" memory_limit_mib={mib}\n'
        wait_for(lambda changed=changed: changed in server.log, "the new limit")
        assert server.metric("fornax_memory_limit_bytes") == (mib - mib // 8 - 32) << 20
        server.push({"main": 1}, f"under{mib}")
    assert server.stacks() == {"main": 2}


@pytest.mark.parametrize("is_file", [False, True], ids=["a head", "a file"])
def test_a_limit_below_what_is_held_does_not_stop_the_server(serve, tmp_path, is_file):
    """Of 64 MiB, 24 are for the heap. A head is sealed to make room, and a file cannot be."""
    wide = tmp_path / "wide.folded"
    wide.write_text("".join(f"main;f{i};g{i} 1\n" for i in range(90_000)))
    server = serve(*[wide] * is_file, prefix=in_cgroup(tmp_path))
    if not is_file:
        assert server.request("POST", "/ingest?name=wide", wide.read_bytes()).status == 200
    assert server.metric("fornax_memory_used_bytes") > 24 << 20
    set_memory_high(tmp_path, 64)
    wait_for(lambda: "memory_limit_mib=64" in server.log, "the limit to be seen")
    if is_file:
        time.sleep(0.2)
    else:
        wait_for(lambda: "has changed" in server.log, "the limit to hold")
    server.push({"main": 1})
    assert server.stacks('{service_name="app"}') == {"main": 1}
    assert (server.metric("fornax_memory_limit_bytes") > 24 << 20) == is_file


def test_a_place_that_systemd_keeps_read_only_is_explained(tmp_path):
    script = 'mount -t tmpfs -o ro none "$0" && exec "$@"'
    command = [
        *own_mounts(),
        "sh",
        "-c",
        script,
        tmp_path,
        FORNAX,
        "serve",
        "--data",
        tmp_path / "data",
    ]
    env = {
        "STATE_DIRECTORY": "/var/lib/fornax",
        "FORNAX_HTTP": "127.0.0.1:0",
        "FORNAX_GRPC": "127.0.0.1:0",
    }
    done = subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=60)
    assert "write only to /var/lib/fornax: data directory" in done.stderr


def test_sigterm_keeps_the_data(server):
    server.push({"main;f": 5})
    assert server.restart().stacks() == {"main;f": 5}
    assert any(server.data.iterdir())


def test_sigterm_turns_unready_and_finishes_what_was_begun(serve):
    server = serve("--shutdown-delay", "2s")
    host, port = server.http.split(":")
    with socket.create_connection((host, int(port)), timeout=30) as upload:
        head = f"POST /ingest?name=app HTTP/1.1\r\nHost: {host}\r\nContent-Length: 9\r\n\r\n"
        upload.sendall(f"{head}main".encode())
        assert server.get("/ready").status == 200
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: server.get("/ready").status == 503, "it to turn unready")
        upload.sendall(b";f 5\n")
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
    assert server.process.wait(60) == 0
    assert list(server.restart().stacks()) == ["main;f"]


def test_sigint_is_a_clean_exit_too(server):
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0


@pytest.mark.parametrize("port", ["http", "grpc"])
def test_a_busy_port(server, port, tmp_path):
    address = getattr(server, port)
    done = run("serve", *FREE_PORTS, f"--{port}", address, status=1, cwd=tmp_path)
    assert address in done.stderr and "in use" in done.stderr


def test_a_busy_or_impossible_directory(server):
    done = run("serve", *FREE_PORTS, "--data", server.data, status=1)
    assert str(server.data) in done.stderr and "another" in done.stderr
    assert "Not a directory" in run("serve", *FREE_PORTS, "--data", SAMPLE / "x", status=1).stderr


def test_a_flag_beats_its_variable(serve):
    env = {"FORNAX_MAX_FRAMES": "2", "FORNAX_LOG_FORMAT": "json", "FORNAX_MEMORY_LIMIT": "1GiB"}
    server = serve("--memory-limit", "256MiB", env=env)
    with pytest.raises(RpcError, match="--max-frames"):
        server.push({"a;b;c": 1})
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert next(line for line in lines if line["msg"] == "serving")["memory_limit_mib"] == 256
    done = run("serve", env={"FORNAX_RETENTION": "long"}, status=2)
    assert 'FORNAX_RETENTION: "long" is not a duration' in done.stderr


def test_retention_is_31_days_by_default(server):
    day = 86_400_000
    server.push({"f": 1}, time_ms=now_ms() - 30 * day)
    with pytest.raises(RpcError, match="retention"):
        server.push({"f": 1}, time_ms=now_ms() - 32 * day)


def test_a_role_serves_only_its_part(serve):
    writer, querier = serve("--role", "writer"), serve("--role", "querier")
    writer.push({"f": 1})
    assert querier.stacks() == {}
    for refused in writer.stacks, lambda: querier.push({"f": 1}):
        with pytest.raises(RpcError) as error:
            refused()
        assert error.value.status in (404, 501)


def test_metrics_pass_promtool(server):
    server.push({"main;f": 1})
    server.stacks()
    for bad in lambda: server.push(b"junk"), lambda: server.stacks("{"):
        with pytest.raises(RpcError):
            bad()
    text = server.get("/metrics").body
    assert b"fornax_build_info{" in text
    done = subprocess.run([need("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def demo():
    with subprocess.Popen(
        ["scripts/demo.sh", *FREE_PORTS],
        cwd=ROOT,
        env=environment({"FORNAX": str(FORNAX)}),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            shown = ""
            while "Ctrl-C" not in shown:
                line = process.stdout.readline()
                assert line, f"the demo ended after:\n{shown}"
                shown += line
            yield shown
        finally:
            process.terminate()
        assert process.wait(60) == 0


@pytest.mark.parametrize(("tool", "answer"), [("grpcurl", "callGraph"), ("curl", "flamegraph")])
@pytest.mark.outside
def test_the_demos_commands_can_be_pasted(tool, answer):
    path = need(tool)
    with demo() as shown:
        assert "main.bestBundle" in shown
        assert "Regression in demo-shop: main.editDistance\n" in shown and "\n3 findings" in shown
        rest = re.search(rf"^  {tool} (.*?)\n\n", shown, re.MULTILINE | re.DOTALL)[1]
        output = subprocess.check_output(["bash", "-c", f'"$0" {rest}', path], env=environment())
        assert int(json.loads(output)[answer]["total"]) > 0
