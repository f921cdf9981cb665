"""`serve --scrape`, against a real Go program and against stand-ins for one."""

import base64
import contextlib
import itertools
import os
import signal
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from chart_support import Release
from cluster_support import with_hosts
from harness import CPU, Client, free_port, need, run, wait_for
from places import only_s3
from scrape_support import (
    ALLOCATED,
    BLOCKED,
    CONTENDED,
    GOROUTINES,
    IN_USE,
    Answer,
    Process,
    Target,
    total,
)
from transport import make_certificate

MIB = 1 << 20
BRISK = ["--scrape-interval", "40ms"]


@pytest.fixture
def targets():
    with contextlib.ExitStack() as running:
        yield lambda *args, **more: running.enter_context(Target(*args, **more))


@pytest.fixture
def target(targets):
    return targets(Process({"main;a": 100}))


def scraping(serve, target, *flags):
    server = serve("--scrape", f"app={target.url}", *BRISK, *flags)
    target.wait_for_round()
    return server


def up(server):
    lines = server.get("/metrics").text.splitlines()
    found = [line for line in lines if line.startswith("fornax_scrape_up{")]
    return {line.split('instance="')[1].split('"')[0]: int(line[-1]) for line in found}


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("scraped") / "scraped"
    command = [need("go"), "build", "-buildvcs=false", "-o", program]
    subprocess.run(command, cwd=Path(__file__).parent / "scraped", check=True)
    return program


@contextlib.contextmanager
def running_go(program, address, mib):
    def listens():
        with contextlib.suppress(OSError):
            return client.get("/debug/pprof/cmdline")

    client = Client(f"http://{address}")
    with subprocess.Popen([program, address, str(mib)]) as process:
        try:
            wait_for(listens, "the Go program")
            yield client
        finally:
            process.kill()


def own(server, profile_type, function):
    stacks = server.stacks("{}", profile_type)
    return sum(value for stack, value in stacks.items() if function in stack.split(";"))


def blocks(server, profile_type, function):
    """Of 1 MiB. Go also charges a function the small allocations of a collection that it starts."""
    return own(server, profile_type, function) // MIB


def wait_for_rounds(server, count=2):
    def rounds():
        return server.metric("fornax_scrapes_total", profile="goroutine", result="ok")

    goal = rounds() + count
    wait_for(lambda: rounds() >= goal, "rounds")


@pytest.mark.outside
def test_a_go_program_reads_what_it_allocated_across_restarts(go_program, serve):
    address = f"127.0.0.1:{free_port()}"
    with running_go(go_program, address, 5) as program:
        server = serve("--scrape", f"app=http://{address}", "--scrape-interval", "100ms")
        for _ in range(3):
            program.get("/work?mib=20")
            wait_for_rounds(server, 1)
        wait_for(lambda: server.metric("fornax_scrapes_total", profile="cpu", result="ok"), "CPU")
        server.kill()
        program.get("/work?mib=30")
        wait_for_rounds(server.start())
        assert blocks(server, ALLOCATED, "main.churn") == 95
        assert blocks(server, IN_USE, "main.hold") == 8
        server.stop()
    # By the time that it is seen, it has passed the first in each of its own stacks.
    with running_go(go_program, address, 100) as program:
        for _ in range(5):
            program.get("/work?mib=60")
        wait_for_rounds(server.start())
        assert blocks(server, ALLOCATED, "main.churn") == 495
        assert blocks(server, ALLOCATED, "main.hold") == 16
        assert blocks(server, IN_USE, "main.hold") == 8
        assert own(server, BLOCKED, "main.wait") == 9
        assert own(server, GOROUTINES, "main.main") == 1
        types = {found["ID"] for found in server.call("ProfileTypes")["profileTypes"]}
        assert {CPU, CONTENDED} <= types
        assert up(server) == {address: 1}


@pytest.mark.outside
def test_a_go_program_that_is_pushed_by_hand_reads_the_same(go_program, server, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with running_go(go_program, address, 0) as program:
        for _ in range(5):
            program.get("/work?mib=99")
            (tmp_path / "app.pb.gz").write_bytes(program.get("/debug/pprof/block").body)
            run("push", f"{address}/debug/pprof/heap", tmp_path / "app.pb.gz", "--url", server.url)
    assert blocks(server, ALLOCATED, "main.churn") == 495
    assert blocks(server, IN_USE, "main.hold") == 8
    assert own(server, BLOCKED, "main.wait") == 5
    assert total(server, CONTENDED) == 0


def test_each_kind_is_stored_with_its_labels(serve, target):
    target.process = Process({"main;a": 100}, waits=2)
    server = serve("--scrape", f"shop{{env=prod}}={target.url}/debug/pprof/", *BRISK)
    target.wait_for_round()
    selector = f'{{service_name="shop",env="prod",instance="{target.address}"}}'
    assert server.stacks(selector, ALLOCATED) == {"main;a": 100}
    assert server.stacks(selector, IN_USE) == {"main;a": 7}
    assert server.stacks(selector, BLOCKED) == {"main;wait": 2}
    assert server.stacks(selector, GOROUTINES) == {"main;idle": 3}
    assert set(wait_for(lambda: server.stacks(selector, CPU), "the CPU")) == {"main;spin"}


def test_only_the_chosen_kinds_are_asked_for(serve, target):
    scraping(serve, target, "--scrape-profiles", "goroutine")
    assert set(target.asked) == {"goroutine"}


@pytest.mark.parametrize(
    ("first", "second", "allocated", "waits"),
    [
        (Process({"a": 100}, waits=1), Process({"a": 150}, waits=3), 150, 3),
        (Process({"a": 100}, waits=1), Process({"a": 150}, mark=2, waits=3), 250, 4),
        (Process({"a": 9, "b": 1}, 0, waits=1), Process({"a": 150}, 0, waits=3), 150, 3),
        (Process({"a": 100}, age=3600, waits=1), Process({"a": 150}, age=3600, waits=3), 50, 2),
        (Process({"a": 100}), Process({"a": 999}, mark=2, age=3600), 100, 0),
        (Process({"a": 100, "b": 1}), Process({"a": 150}, age=200), 101, 0),
    ],
    ids=["goes-on", "passed", "no-text", "old-at-first", "another-old-one", "fell-but-is-old"],
)
def test_what_counts_of_the_next_process(serve, target, first, second, allocated, waits):
    target.process = first
    server = scraping(serve, target)
    server.stop()
    target.process = second
    server.start()
    target.wait_for_round()
    assert (total(server), total(server, BLOCKED)) == (allocated, waits)


def test_a_restart_in_the_middle_of_a_round_counts_once(serve, target):
    server = scraping(serve, target)

    def restart(page):
        if page == "mutex":
            target.process = Process({"main;a": 150}, mark=2)

    target.intercept = restart
    target.wait_for_round()
    target.wait_for_round()
    assert total(server) == 250


def test_processes_that_take_turns_at_one_address_count_once_each(serve, target):
    server = scraping(serve, target)
    for mark, size in [(2, 30), (1, 110), (2, 40), (1, 120)]:
        target.become(Process({"main;a": size}, mark))
    assert total(server) == 160
    marks = itertools.cycle([1, 2])
    target.intercept = lambda page: (
        Process({}, next(marks)).answer(page) if "debug" in page else None
    )
    wait_for(lambda: "several processes answer" in server.log, "the warning")
    assert total(server) == 160


def test_profiles_that_the_store_lacks_are_stored_by_the_next_writer(serve, target):
    """As after a crash between writing the record and storing its profiles."""

    def answer_once(page):
        if target.asked["goroutine"] and page != "goroutine":
            target.closing.wait()

    target.intercept = answer_once
    first = serve("--scrape", f"app={target.url}", *BRISK)
    wait_for(lambda: target.asked["goroutine"], "a round")
    first.kill()
    [record] = first.data.glob("scrapes/*")
    content = record.read_bytes()
    second = serve()
    second.stop()
    (second.data / "scrapes").mkdir()
    (second.data / "scrapes" / record.name).write_bytes(content)
    second.args = first.args
    target.intercept = lambda page: None
    for server in first, second:
        server.start()
        target.wait_for_round()
        assert total(server) == 100
        server.stop()


def test_a_damaged_record_counts_nothing_twice_and_old_ones_are_removed(serve, target):
    server = scraping(serve, target)
    server.stop()
    [record] = server.data.glob("scrapes/*")
    record.write_bytes(record.read_bytes()[:-3])
    (old := record.with_name("0" * 32)).write_text("of a pod that is gone")
    os.utime(old, (0, time.time() - 25 * 3600))
    server.start()
    target.wait_for_round()
    target.become(Process({"main;a": 130}))
    assert total(server) == 130
    assert "is damaged" in server.log
    wait_for(lambda: list(server.data.glob("scrapes/*")) == [record], "the sweep")


def test_dead_targets_show_and_delay_neither_others_nor_the_exit(serve, targets, target):
    silent, closed = targets(Process({})), f"127.0.0.1:{free_port()}"
    silent.intercept = lambda page: silent.closing.wait() and None
    dead = f"silent={silent.url}\nclosed={closed}"
    server = scraping(serve, target, "--scrape", dead, "--scrape-timeout", "1h")
    target.wait_for_round()
    wait_for(lambda: up(server) == {target.address: 1, closed: 0}, "the metric")
    assert sum(silent.asked.values()) <= 2
    assert (
        server.log.count(f'msg="scrape failed" service=closed instance={closed} profile=heap') == 1
    )
    with Target(Process({"b": 5}), port=int(closed.split(":")[1])):
        wait_for(lambda: up(server)[closed], "it to be up")
        assert "scrape works again" in server.log
    server.stop()

    server = serve("--scrape", f"silent={silent.url}", "--scrape-timeout", "50ms")
    wait_for(lambda: up(server) == {silent.address: 0}, "the timeout")
    assert "timed out" in server.log


def test_a_bad_answer_costs_only_its_own_profile(serve, targets, target):
    elsewhere = targets(Process({}), "127.0.0.2", target.port)
    beside = targets(Process({}))
    answers = {
        "larger than 4096 bytes": Answer(b"x" * 5000),
        "cannot be read as pprof": Answer(b"<html>Sign in</html>"),
        "no sample types|it is empty": Answer(),
        "status 500: in use": Answer(b"in use\n", 500, {"X-Go-Pprof": "1"}),
        "more than 5 times": Answer(status=302, headers={"Location": "heap"}),
        "another scheme, host": Answer(status=302, headers={"Location": f"{elsewhere.url}/heap"}),
        "host or port": Answer(status=307, headers={"Location": f"{beside.url}/heap"}),
    }
    server = scraping(serve, target, "--max-profile-size", "4KiB")
    for count, (message, answer) in enumerate(answers.items(), 1):
        target.intercept = lambda page, answer=answer: answer if page == "heap" else None
        target.become(Process({"main;a": 100 + count}, waits=count))
        last = [line for line in server.log.splitlines() if "scrape failed" in line][-1]
        assert any(part in last for part in message.split("|"))
        assert total(server, BLOCKED) == count
        assert up(server) == {target.address: 1}
        target.intercept = lambda page: None
        target.wait_for_round()
        assert total(server) == 100 + count
    assert not elsewhere.requests and not beside.requests


def test_credentials_are_sent_and_never_shown(serve, target):
    def intercept(page):
        if page == "heap" and "/moved/" not in target.requests[-1][0]:
            return Answer(status=301, headers={"Location": f"{target.url}/moved/heap"})
        return Answer(b"no /block?token=hush2", 403) if page == "block" else None

    target.intercept = intercept
    urls = [f"http://me:hush1%2F@{at}?token=hush2" for at in (target.address, "127.0.0.1:1")]
    kinds = ["--scrape-profiles", "heap,block,goroutine"]
    server = serve(*(f"--scrape=app={url}" for url in urls), *BRISK, *kinds, "--log-level=debug")
    target.wait_for_round()
    assert total(server) == 100
    basic = "Basic " + base64.b64encode(b"me:hush1/").decode()
    assert {headers["Authorization"] for _, headers in target.requests} == {basic}
    assert "/debug/pprof/mutex?debug=1&token=hush2" in dict(target.requests)
    assert "status 403" in server.log and "no answer" in server.log
    series = server.select("Series", matchers=["{}"])
    assert target.address in str(series)
    assert "hush" not in server.log + server.get("/metrics").text + str(series)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--scrape http://me:hush@127.0.0.1:1/?a=hush", "target 1: write NAME=URL"),
        ("--scrape a=http://me:12/hush@127.0.0.1:1", "%2F"),
        ("--scrape a=http://me:hush", "port"),
        ("--scrape hush!=127.0.0.1:1", "the name must be"),
        ("--scrape a=ftp://127.0.0.1", "must begin with"),
        ("--scrape a=127.0.0.1:1/debug/pprof/heap", "--scrape-profiles"),
        ("--scrape a=127.0.0.1:1?seconds=5", "cannot set seconds"),
        ("--scrape a=127.0.0.1:1 --scrape a=http://127.0.0.1:1/", "target 2: it is given twice"),
        ("--scrape a{instance=b}=dns://localhost:1", "each address is the label"),
        ("--scrape a=127.0.0.1:1 --multi-tenant", "write TENANT:NAME=URL"),
        ("--scrape t:a=127.0.0.1:1", "needs --multi-tenant"),
        ("--scrape a=127.0.0.1:1 --role querier", "all and writer"),
        ("--scrape a=127.0.0.1:1 cpu.pb.gz", "needs --data or --bucket"),
        ("--scrape-profiles cpu,trace", '"trace" is none of'),
        ("--scrape-interval 0", "from 10ms"),
    ],
)
def test_mistakes_are_refused(flags, message, tmp_path):
    said = run("serve", *flags.split(), status=2, cwd=tmp_path).stderr
    assert message in said and "hush" not in said


def test_instances_leave_most_of_the_memory_to_others(target, tmp_path):
    many = " ".join(f"app{i}={target.url}" for i in range(25))
    flags = ["--http=127.0.0.1:0", "--grpc=127.0.0.1:0", "--memory-limit=64MiB", "--scrape", many]
    assert (
        "the 24 instances that --memory-limit"
        in run("serve", *flags, status=1, cwd=tmp_path).stderr
    )


def test_each_target_names_its_tenant(serve, targets, target):
    other = targets(Process({"main;b": 5}))
    flags = [f"--scrape=red:app={target.url}", f"--scrape=blue:app={other.url}"]
    server = serve("--multi-tenant", *flags, *BRISK)
    target.wait_for_round()
    other.wait_for_round()
    assert (total(server.tenant("red")), total(server.tenant("blue"))) == (100, 5)


def test_the_pods_of_a_name_are_followed(serve, targets, tmp_path):
    name, hosts = "pods.localhost", tmp_path / "hosts"
    certificate, key = make_certificate(tmp_path / "tls", f"DNS:{name}")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    first = targets(Process({"main;a": 100}), "127.0.0.2", tls=tls)
    second = targets(Process({"main;a": 5}, mark=2), "127.0.0.3", first.port, tls)

    def publish(*addresses):
        """In one write of one length, so that no lookup misses the name and goes on to DNS."""
        with hosts.open("r+") as file:
            file.write("".join(f"{address} {name}\n" for address in addresses).ljust(200))

    hosts.touch()
    publish("127.0.0.2", "::1")
    flags = [f"--scrape=app=dns+https://{name}:{first.port}", "--scrape-ca", certificate]
    server = serve(*flags, *BRISK, prefix=with_hosts(hosts))
    wait_for(lambda: up(server) == {first.address: 1}, "the first pod")
    publish("127.0.0.2", "127.0.0.3")
    wait_for(lambda: up(server) == {first.address: 1, second.address: 1}, "both pods")
    publish("127.0.0.3")
    wait_for(lambda: up(server) == {second.address: 1}, "the first pod to go")
    first.process = Process({"main;a": 120})
    publish("127.0.0.2", "127.0.0.3")
    first.wait_for_round()
    assert total(server, selector=f'{{instance="{first.address}"}}') == 120
    assert total(server) == 125


@only_s3
def test_one_writer_scrapes_and_another_takes_over(place, target):
    def start():
        flags = ["--scrape-interval", "100ms", "--scrape-timeout", "1s"]
        return place.serve("--scrape", f"app={target.url}", *flags)

    def reads(server, amount):
        wait_for(lambda: up(server) and total(server) >= amount, "the increase")
        target.wait_for_round()
        return total(server) == amount

    first = start()
    assert reads(first, 100)
    second = start()
    target.become(Process({"main;a": 110}))
    assert not up(second) and not second.metric("fornax_scrapes_total")

    first.process.send_signal(signal.SIGSTOP)
    target.process = Process({"main;a": 130})
    assert reads(second, 130)
    first.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not up(first), "the first to give way")
    assert reads(second, 130)

    second.kill()
    target.process = Process({"main;a": 170})
    assert reads(first, 170)
    first.stop()
    [record] = place.keys("scrapes/")
    assert place.read(record)[8:16] == bytes(8), "the lease is free"


def test_the_chart_gives_the_targets_to_the_writers(serve, target, tmp_path):
    scrape = {"scrape": {"targets": [f"app={target.url}"], "interval": "40ms"}}
    cluster = Release(tmp_path, {"mode": "cluster", "s3": {"bucket": "s3://profiles"}, **scrape})
    assert [
        name
        for (kind, name), workload in cluster.objects.items()
        if kind == "Deployment" and "--scrape" in str(workload["spec"]["template"])
    ] == ["fornax-writer"]
    release = Release(tmp_path, scrape)
    pod = release.start(serve, ("StatefulSet", "fornax"), "127.0.0.2")
    target.wait_for_round()
    assert total(release.client(pod, "grafana")) == 100
