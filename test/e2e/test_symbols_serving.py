"""Uploads, their upkeep, and names on every pod and in every kind of answer."""

import contextlib
import os
import shutil
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cluster_support import SHARES, Cluster, at_once
from harness import CPU, RpcError, now_ms, run, wait_for
from native_support import SERVICE, SOURCES, build_id, native_pprof, record, split, tool
from places import failure, only_directory
from pyroscope_profiles import ALWAYS
from pyroscope_support import unpack
from s3_support import Proxy
from store_support import DAY_MS
from test_access import bearer, entry

AUDIT = "shop::(anonymous namespace)::audit"
NAMED = f"_start;main;{AUDIT};record;trace"
LIST = "symbols/anonymous/list"


class Shop:
    def __init__(self, root):
        self.program, library = root / "shop", root / "librecord.so"
        tool("gcc", "-O2", "-g", "-shared", "-fPIC", "-xc", SOURCES / "record.c.in", "-o", library)
        link = [f"-L{root}", "-lrecord", f"-Wl,-rpath,{root}"]
        tool("g++", "-O2", "-g", SOURCES / "shop.cpp", *link, "-o", self.program)
        self.symbols_only = root / "symbols-only"
        tool("objcopy", "--strip-debug", self.program, self.symbols_only)
        self.debug, self.library = (split(path, root / "debug") for path in (self.program, library))
        self.id, self.stacks = build_id(self.program), record(self.program)

    def push(self, client, service="shop", time_ms=0):
        client.push(native_pprof(self.stacks, time_ms), service)

    def upload(self, server, *flags):
        return run("symbols", "upload", self.debug, self.library, "--url", server.url, *flags)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


def is_named(client, **more):
    return NAMED in client.stacks(**more)


def offer(client, hex_id, **more):
    file = {"gnuBuildId": hex_id, "type": "TYPE_EXECUTABLE_FULL", **more}
    return client.call(f"{SERVICE}/ShouldInitiateUpload", {"file": file})


def send(client, hex_id, body):
    return client.request("POST", f"/{SERVICE}/Upload/{hex_id}", body)


def finish(client, hex_id):
    return client.call(f"{SERVICE}/UploadFinished", {"gnuBuildId": hex_id})


def listed(client):
    return client.call(f"{SERVICE}/ListDebuginfo").get("object", [])


def test_every_kind_of_answer_has_the_names_until_the_file_is_deleted(shop, server):
    def answers():
        table = server.select("SelectFunctions")
        graph = server.select("SelectCallGraph")
        details = server.select("SelectFunctionDetails", function=AUDIT)
        series = server.select("SelectSeries", function=AUDIT, step=7200).get("series", [])
        pprof = server.select("SelectMergeProfile")
        focused = server.stacks(view={"focus": "audit"})
        return [
            is_named(server),
            AUDIT in str(table),
            AUDIT in str(graph),
            "shop.cpp" in str(details),
            sum(point.get("value", 0) for one in series for point in one["points"]) == 100,
            AUDIT in pprof["stringTable"],
            focused == {NAMED: 100},
        ]

    shop.push(server)
    assert not any(answers())
    assert shop.upload(server).stdout.count("\tuploaded\t") == 2
    assert all(answers())
    assert all(server.restart() and answers())
    assert shop.upload(server).stdout.count("\tpresent\t") == 2
    run("symbols", "delete", shop.debug, "--url", server.url)
    assert not any(answers())
    assert len(list(server.data.glob("symbols/*/*.table"))) == 1


def test_coverage_counts_what_has_no_names(shop, server):
    def unnamed(method, **more):
        coverage = server.select(method, **more)["coverage"]
        return int(coverage.get("unnamed", 0)), coverage.get("unnamedFiles", [])

    shop.push(server)
    shop.push(server, "other")
    server.push({"main;work": 1000})
    assert unnamed("SelectFunctions") == (218, ["librecord.so", "shop"])
    run("symbols", "upload", shop.debug, "--url", server.url)
    assert unnamed("SelectFunctions", groupBy=["service_name"]) == (218, ["librecord.so"])
    assert unnamed("SelectCallGraph") == (218, ["librecord.so"])
    assert unnamed("SelectFunctions", selector='{service_name="app"}') == (0, [])
    for form in "top", "folded", "pprof":
        said = run("query", "{}", "--to", form, "--url", server.url, binary=True).stderr
        assert "218 ns of 1.22 us (17.9%) has frames without names, in librecord.so" in said
    shop.upload(server)
    assert unnamed("SelectFunctions") == (0, [])


def test_the_steps_of_an_upload(shop, server):
    content = shop.debug.read_bytes()
    shop.push(server)
    assert send(server, shop.id, content).status == 412
    assert failure(lambda: finish(server, shop.id)).code == "not_found"
    assert offer(server, shop.id.upper(), name="shop", goBuildId="g")["shouldInitiateUpload"]
    assert offer(server, shop.id)["reason"].startswith("A previous upload is still in-progress")
    assert failure(lambda: finish(server, shop.id)).code == "failed_precondition"
    assert send(server, shop.id, iter([content[:99], content[99:]])).status == 200  # in chunks
    assert AUDIT not in "".join(server.stacks()) and "state" not in listed(server)[0]
    finish(server, shop.id)
    assert AUDIT in "".join(server.stacks())
    assert failure(lambda: finish(server, shop.id)).code == "failed_precondition"
    assert "shouldInitiateUpload" not in offer(server, shop.id)
    assert send(server, shop.id, content).status == 412

    [found] = listed(server)
    assert (found["state"], int(found["sizeBytes"])) == ("STATE_UPLOADED", len(content))
    assert found["file"]["goBuildId"] == "g" and found["finishedAt"].endswith("Z")
    line = run("symbols", "list", "--url", server.url).stdout
    assert line.startswith(f"{shop.id}\tlines\t") and line.endswith("\tshop\n")

    assert "shouldInitiateUpload" not in offer(server, "")
    assert failure(lambda: offer(server, "xyz")).code == "invalid_argument"
    assert failure(lambda: offer(server, "abcd", type=0)).code == "invalid_argument"
    assert send(server, "../list", content).status == 400
    assert server.call(f"{SERVICE}/DeleteDebuginfo", {"gnuBuildId": "abcd"}) == {}


def test_an_anonymous_pusher_may_add_a_file_but_not_replace_one(shop, serve, tmp_path):
    (tmp_path / "credentials").write_text(entry("ours", "write", "*"))
    server = serve("--auth-file", tmp_path / "credentials", "--anonymous-push", "*")
    run("symbols", "upload", shop.symbols_only, "--url", server.url)
    assert not offer(server, shop.id, hasLines=True).get("shouldInitiateUpload")
    ours = server.with_headers(bearer("ours"))
    assert offer(ours, shop.id, hasLines=True)["shouldInitiateUpload"]
    assert send(server, shop.id, shop.debug.read_bytes()).status == 401
    assert send(ours, shop.id, shop.debug.read_bytes()).status == 200


def test_a_file_with_lines_replaces_one_without(shop, server):
    shop.push(server)
    said = run("symbols", "upload", shop.symbols_only, shop.library, "--url", server.url).stderr
    assert "has no DWARF" in said and "shop::weigh" not in "".join(server.stacks())
    shop.upload(server)
    assert "shop::weigh" in "".join(server.stacks())
    assert "present" in run("symbols", "upload", shop.symbols_only, "--url", server.url).stdout
    assert len(list(server.data.glob("symbols/*/*.table"))) == 2


def test_a_bad_file_fails_its_own_upload(shop, serve, tmp_path):
    server, sound = serve("--max-symbols-size", "1MiB"), shop.debug.read_bytes()
    (tmp_path / "junk").write_bytes(b"\x20\0\0\0\x05\0\x01\x08" + b"\xff" * 32)
    tool("objcopy", f"--update-section=.debug_info={tmp_path}/junk", shop.debug, tmp_path / "bad")
    for content, cause in [
        (b"", "it is empty"),
        (b"<html>Not found</html>", "no ELF file"),
        (sound[:-100], "cut short"),
        (shop.library.read_bytes(), f"its own build ID is {build_id(shop.library)}"),
        (shop.program.read_bytes(), "it is stripped"),
        ((tmp_path / "bad").read_bytes(), "cannot read its DWARF"),
    ]:
        assert offer(server, shop.id)["shouldInitiateUpload"]
        reply = send(server, shop.id, content)
        assert reply.status == 400 and cause in reply.text
    assert listed(server) == [] and not list(server.data.glob("symbols/*/*.table"))

    done = run("symbols", "upload", __file__, shop.debug, "--url", server.url, status=1)
    assert "no ELF file" in done.stderr and "uploaded" in done.stdout
    (tmp_path / "large").write_bytes(shop.library.read_bytes() + bytes(1 << 20))
    done = run("symbols", "upload", tmp_path / "large", "--url", server.url, status=1)
    assert "--max-symbols-size" in done.stderr


def test_a_file_that_needs_too_much_memory_is_refused(shop, serve, tmp_path):
    server, large = serve("--memory-limit", "128MiB"), tmp_path / "large"
    (tmp_path / "zeros").write_bytes(bytes(64 << 20))
    tool("objcopy", f"--add-section=.debug_addr={tmp_path}/zeros", shop.debug, large)
    tool("objcopy", "--compress-debug-sections=zstd", large)
    done = run("symbols", "upload", large, "--url", server.url, status=1)
    assert "a third of --memory-limit" in done.stderr
    shop.upload(server)


def test_uploads_belong_to_their_tenant_and_need_the_write_scope(shop, serve, tmp_path):
    (tmp_path / "auth").write_text(
        entry("reader", "read", "*") + entry("both", "read,write", "a,b")
    )
    server = serve("--multi-tenant", "--auth-file", tmp_path / "auth")
    a, b = (server.with_headers(bearer("both")).tenant(name) for name in "ab")
    reader = server.with_headers(bearer("reader")).tenant("a")
    shop.push(a)
    shop.push(b)
    token = bearer("both")["Authorization"].split()[1]
    shop.upload(server, "--tenant", "a", "--token", token)
    assert is_named(a) and not is_named(b) and listed(b) == [] and len(listed(reader)) == 2
    assert a.tenant("a|b").stacks()[NAMED] == 100
    b.call(f"{SERVICE}/DeleteDebuginfo", {"gnuBuildId": shop.id})
    for method in "ShouldInitiateUpload", "UploadFinished", "DeleteDebuginfo":
        with pytest.raises(RpcError, match="permission_denied"):
            reader.call(f"{SERVICE}/{method}", {"gnuBuildId": shop.id})
    assert send(reader, shop.id, b"x").status == 403
    assert is_named(a)


def test_a_server_without_a_store_takes_no_uploads(shop, serve, tmp_path):
    (tmp_path / "shop.pb").write_bytes(native_pprof(shop.stacks))
    server = serve(tmp_path / "shop.pb", "--symbols", shop.debug.parent)
    assert is_named(server)
    done = run("symbols", "upload", shop.debug, "--url", server.url, status=1)
    assert "takes no uploads" in done.stderr


def test_files_come_and_go_in_a_servers_folder(shop, serve, tmp_path):
    server = serve("--symbols", tmp_path)
    shop.push(server)
    assert not is_named(server)
    shutil.copytree(shop.debug.parent, tmp_path / "late")
    wait_for(lambda: is_named(server), "the names")
    shutil.rmtree(tmp_path / "late")
    wait_for(lambda: not is_named(server), "the addresses")


def test_pyroscopes_bucket_gets_names(serve, tmp_path):
    """Its mapping has no build ID, so the file must fit it: eight pages, full of calls."""
    source = ".globl wide\n.type wide,@function\nwide: .rept 0x3c00; call *%rax; .endr\n"
    (tmp_path / "lib").mkdir()
    library = ["-static", "-nostdlib", "-Wl,-znoseparate-code", "-o", tmp_path / "lib/libcodec.so"]
    tool("gcc", "-xassembler", "-", *library, stdin=source)
    bucket = unpack("v2", tmp_path / "bucket")
    server = serve("--pyroscope-bucket", bucket, "--multi-tenant", "--symbols", tmp_path / "lib")
    wait_for(lambda: server.get("/ready").status == 200, "the bucket")
    stacks = server.tenant("team-a").stacks('{service_name="native"}', **ALWAYS)
    assert {"wide;wide", "main;wide;wide"} <= set(stacks)


# debuginfod


@contextlib.contextmanager
def serving(files):
    """A stand-in that has `files` by path. Gives its URL and the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            found = files.get(self.path, b"")
            self.send_response(302 if isinstance(found, str) else 200 if found else 404)
            if isinstance(found, str):
                self.send_header("Location", found)
            self.end_headers()
            self.wfile.write(b"" if isinstance(found, str) else found)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}", asked
        http.shutdown()


def test_a_silent_server_holds_no_query_past_its_deadline(shop, serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        server = serve("--debuginfod-url", url, "--symbols-wait", "1h")
        shop.push(server)
        hurried = server.with_headers({"Connect-Timeout-Ms": "3000"})
        assert hurried.select("SelectFunctions")["coverage"]["unnamed"] == "109"

        flags = ["--debuginfod-url", url, "--debuginfod-timeout", "100ms"]
        done = run("convert", "-", *flags, stdin=native_pprof(shop.stacks))
        assert "silent for 0.1 s" in done.stderr and "shop!0x" in done.stdout


def test_a_missing_file_is_asked_for_again_and_a_wrong_one_is_not_used(shop, serve):
    files = {f"/buildid/{build_id(shop.library)}/debuginfo": shop.debug.read_bytes()}
    with serving(files) as (url, asked):
        server = serve("--debuginfod-url", url)
        shop.push(server)
        assert all("!0x" in frame for stack in server.stacks() for frame in stack.split(";"))
        assert len(asked) >= 3 and "another build ID" in server.log
        files[f"/buildid/{shop.id}/executable"] = shop.debug.read_bytes()
        wait_for(lambda: AUDIT in "".join(server.stacks()), "the names")


def test_a_redirect_is_not_followed_and_a_download_is_bounded(shop):
    path, profile = f"/buildid/{shop.id}/debuginfo", native_pprof(shop.stacks)
    with serving({path: "/elsewhere"}) as (url, asked):
        assert "status 302" in run("convert", "-", "--debuginfod-url", url, stdin=profile).stderr
        assert "/elsewhere" not in asked
    with serving({path: shop.debug.read_bytes()}) as (url, _):
        flags = ["--debuginfod-url", url, "--max-symbols-size", "1KiB"]
        assert "over the limit" in run("convert", "-", *flags, stdin=profile).stderr


# Upkeep


def tables(place):
    return [key for key in place.keys("symbols/") if key.endswith(".table")]


def filled(shop, place):
    server = place.serve()
    shop.push(server)
    shop.upload(server)
    server.stop()


def test_a_damaged_table_fails_its_queries_until_verify_drops_it(shop, place):
    filled(shop, place)
    assert "2 uploads of symbols checked: all sound" in place.admin("verify").stdout
    place.flip_a_bit(tables(place)[0], 20)
    server = place.serve()
    server.push({"main": 1})
    assert failure(server.stacks).code == "data_loss"
    assert server.stacks('{service_name="app"}') == {"main": 1}
    assert "a chunk of a table of names" in place.admin("verify", on=server, status=1).stderr
    place.admin("verify", "--drop-damaged", on=server)
    assert not is_named(server)
    shop.upload(server)
    assert is_named(server)


@only_directory
@pytest.mark.parametrize("mishap", ["lost", "damaged"])
def test_rebuild_makes_the_list_again(shop, place, mishap):
    filled(shop, place)
    place.remove(LIST) if mishap == "lost" else place.flip_a_bit(LIST, 30)
    for key in tables(place):
        os.utime(place.path / key, (0, 0))
    place.serve().stop()
    assert len(tables(place)) == 2, "a sweep must not go by a list that it cannot read"
    assert "the list of uploads is" in place.admin("verify", status=1).stderr
    assert "made again, with 2" in place.admin("rebuild").stderr
    assert is_named(place.serve())


@only_directory
def test_a_sweep_deletes_only_old_tables_that_are_not_listed(shop, place):
    filled(shop, place)
    kept = tables(place)
    old, young = (f"symbols/anonymous/{digit * 32}.table" for digit in "12")
    place.restore({old: b"x", young: b"x", "symbols/anonymous/notes": b"x"})
    for key in *kept, old, "symbols/anonymous/notes":
        os.utime(place.path / key, (0, time.time() - 7200))
    assert is_named(place.serve())
    assert set(place.keys("symbols/")) == {*kept, young, LIST, "symbols/anonymous/notes"}


def test_deleting_all_of_a_tenant_takes_its_uploads(shop, serve):
    server = serve("--multi-tenant")
    for tenant in "a", "ab":
        shop.upload(server, "--tenant", tenant)

    def delete(selector, start, *flags):
        where = ["--from", start, "--until", "now", "--tenant", "a", "--url", server.url]
        return run("admin", "delete", selector, *where, *flags).stdout

    assert "upload" not in delete('{service_name="shop"}', 0) + delete("{}", "now-1d")
    assert "and 2 uploads" in delete("{}", 0, "--dry-run") and len(listed(server.tenant("a"))) == 2
    assert "and 2 uploads" in delete("{}", 0)
    assert not list(server.data.glob("symbols/a/*")) and len(listed(server.tenant("ab"))) == 2
    shop.push(server.tenant("a"))
    assert not is_named(server.tenant("a"))


# A cluster


@pytest.mark.cluster
def test_every_pod_and_every_share_has_the_names(shop, serve, seaweed):
    cluster, services = Cluster(serve, seaweed), [f"s{i}" for i in range(12)]
    since = {"start": now_ms() - 2 * DAY_MS}
    writer = cluster.pod("writer")
    at_once(lambda service: shop.push(writer, service, now_ms() - DAY_MS), services)
    writer.push({"main": 1}, time_ms=now_ms() - DAY_MS)
    writer.stop()
    with Proxy(seaweed) as proxy:
        pods = cluster.queriers(via={0: proxy})
        assert pods[0].stacks('{service_name="app"}', **since) == {"main": 1}
        assert not proxy.seen(".*/symbols/"), "data that has names needs no request for them"
        assert not any(is_named(pod, **since) for pod in pods)
        coverage = pods[1].select("SelectFunctions", **since)["coverage"]
        assert int(coverage["unnamed"]) == 109 * len(services)
        assert offer(pods[0], shop.id)["reason"] == "DebugInfo upload disabled"

        writers = [cluster.pod("writer") for _ in range(2)]
        files = [(writers[0], shop.debug), (writers[1], shop.library)]
        at_once(lambda pair: run("symbols", "upload", pair[1], "--url", pair[0].url), files)
        time.sleep(1)
        for pod in pods:
            assert pod.stacks(**since)[NAMED] == 100 * len(services)
        request = {"profileTypeID": CPU, "labelSelector": "{}", "end": now_ms(), **since}
        pprof = pods[1].call("SelectMergeProfile", request)
        assert all("line" in location for location in pprof["location"])
        series = pods[2].call("SelectSeries", {**request, "function": AUDIT, "step": 86400})
        assert sum(p["value"] for p in series["series"][0]["points"]) == 100 * len(services)
        assert all(pod.metric(SHARES, outcome="answered") for pod in pods)
        assert len(proxy.seen("GET .*[.]table")) <= 8

        run("symbols", "delete", shop.id, "--url", writers[1].url)
        time.sleep(1)
        assert not any(AUDIT in "".join(pod.stacks(**since)) for pod in pods)
        for pod in pods:
            pod.stop()
