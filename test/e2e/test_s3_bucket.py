"""What only S3 does, on SeaweedFS, and what it is documented to do on a bad day."""

import base64
import hashlib
import math
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest

from bucket_support import MIB
from s3_support import (
    DOMAIN,
    KEY_ID,
    SECRET,
    Request,
    Response,
    error,
)

pytestmark = pytest.mark.stores("seaweed", only=True)

COMPLETE = r"POST .*\?uploadId="


def open_uploads(proxy, bucket):
    reply = proxy.store.ask(Request("GET", "/fornax?uploads="))
    assert reply.status == 200
    return reply.body.count(f"{bucket.url.rsplit('/', 1)[1]}/big</Key>".encode())


def test_wrong_keys_and_regions_are_named(connect, proxy):
    opened = connect(AWS_SECRET_ACCESS_KEY="hunter2").opened
    assert "403 SignatureDoesNotMatch" in opened and "hunter2" not in opened
    assert len(proxy.requests) == 1
    moved = replace(error(301, "PermanentRedirect"), headers={"x-amz-bucket-region": "eu-west-1"})
    proxy.inject("", moved)
    assert connect().opened.endswith("set AWS_REGION to eu-west-1")


def test_a_missing_bucket_is_not_a_missing_key(bucket, connect, proxy):
    assert re.match("unavailable .* NoSuchBucket", connect(url="s3://absent/x").opened)
    for reply in (error(404, "NoSuchBucket"), Response(404, b"<html>not here</html>")):
        for call in ("get a", "read a 0 1", "delete a", "list a/", 'put a 1 "version"'):
            proxy.inject("", reply)
            assert re.match("unavailable .* 404", bucket(call))
    assert bucket("get a").startswith("not_found")


def test_virtual_host_style(connect, proxy):
    driver = connect(
        AWS_ENDPOINT_URL=f"http://{DOMAIN}:{proxy.port}",
        AWS_S3_FORCE_PATH_STYLE="false",
        http_proxy=proxy.env["AWS_ENDPOINT_URL"],  # so that no name is looked up
    )
    assert driver.opened == "ok"
    driver.ok("put a/b 1")
    assert driver.ok("list a/").startswith("a/b:1:")
    assert not any("/fornax" in line for line in proxy.requests)
    assert proxy.store.keys(driver.url) == ["a/b"]


def test_credentials_and_their_token_follow_the_file(connect, proxy, tmp_path):
    path = tmp_path / "credentials"
    keys = f"[default]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\n"
    path.write_text(keys)
    driver = connect(
        AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", AWS_SHARED_CREDENTIALS_FILE=str(path)
    )
    assert driver.opened == "ok"
    path.write_text(keys + "aws_session_token=a/b+c=\n")
    seen = {}
    proxy.inject("", lambda request: seen.update(request.headers) or Response(204))
    driver.ok("delete a")
    assert seen["x-amz-security-token"] == "a/b+c="
    assert "x-amz-security-token" in seen["authorization"]


@pytest.mark.parametrize(
    "reply",
    [
        error(503, "SlowDown"),
        error(500, "InternalError"),
        error(409, "ConditionalRequestConflict"),
        error(400, "RequestTimeout"),
        error(200, "InternalError"),
        Response(502, b"<html>bad gateway"),
    ],
    ids=lambda reply: str(reply.status),
)
def test_passing_errors_are_tried_again(bucket, proxy, reply):
    proxy.inject("PUT", reply, 2)
    version = bucket.ok("put a content")
    assert len(proxy.requests) == 3
    assert bucket.ok("get a") == f"{version} content"


def test_a_conflict_that_was_lost_is_a_failed_condition(bucket, connect, proxy):
    rival = connect(url=bucket.url)
    proxy.inject(
        "PUT", lambda _: rival("put a theirs") and error(409, "ConditionalRequestConflict")
    )
    assert bucket("put a ours").startswith("failed_precondition")
    assert bucket.ok("get a").endswith(" theirs")


def test_an_unchanged_object_is_not_sent(bucket, proxy):
    version = bucket.ok("put a content")
    replies = []
    proxy.inject("GET", error(503, "SlowDown"))
    proxy.inject("GET", lambda request: replies.append(proxy.store.send(request)) or replies[0])
    assert bucket.ok(f"refresh a {version}") == f"{version} unchanged"
    assert replies[0].status == 304
    proxy.inject("GET", Response(304))
    assert bucket.ok(f"refresh a {version}") == f"{version} unchanged"
    proxy.inject("GET", Response(200, b"other"))
    assert bucket(f"refresh a {version}").endswith("no usable ETag")
    proxy.ignore("if-none-match")
    assert bucket.ok(f"refresh a {version}") == f"{version} unchanged"
    assert bucket.ok('refresh a "old"') == f"{version} content"


def test_a_thousand_objects_are_deleted_in_a_request(bucket, proxy):
    for key in ("a0", "a999", "a1000", "a1001"):
        bucket.ok(f"put {key} 1")
    seen = []
    proxy.inject("", lambda request: seen.append(request) or proxy.store.send(request), math.inf)
    bucket.ok("delete-many a 1001")
    assert [request.body.count(b"<Key>") for request in seen] == [1000, 1]
    assert base64.b64decode(seen[0].headers["content-md5"]) == hashlib.md5(seen[0].body).digest()
    assert proxy.store.keys(bucket.url) == ["a1001"]


def test_a_key_that_was_not_deleted_is_noticed(bucket, proxy):
    name = "a" * 150  # as long as a tenant's

    def refuse(*codes):
        prefix = bucket.url.rsplit("/", 1)[1]
        errors = "".join(
            f"<Error><Key>{prefix}/{name}{i}</Key><Code>{code}</Code></Error>"
            for i, code in enumerate(codes)
        )
        proxy.inject("POST", Response(200, f"<DeleteResult>{errors}</DeleteResult>".encode()))

    refuse("InternalError", "NoSuchKey")
    refuse("NoSuchKey")
    bucket.ok(f"delete-many {name} 3")
    assert len(proxy.requests) == 2
    refuse("SlowDown", "AccessDenied", "SlowDown")
    assert re.match(f"unavailable .*/{name}1: .* AccessDenied", bucket(f"delete-many {name} 3"))


def with_max_keys(request, count):
    target = re.sub(r"&max-keys=\d+", "", request.target)
    return replace(request, target=f"{target}&max-keys={count}")


def test_listing_follows_pages(bucket, proxy):
    def small_page(request):
        assert proxy.store.send(request).status == 200  # the signature is good
        return proxy.store.ask(with_max_keys(request, 3))

    keys = [f"a/{i % 2}/{i}" for i in range(8)]
    for key in keys:
        bucket.ok(f"put {key} 12")
    proxy.inject("continuation-token", Response(200, b"<ListBucketResult><IsTrunc"))
    proxy.inject("list-type", small_page, math.inf)
    entries = [entry.split(":") for entry in bucket.ok("list a/").split()]
    assert sorted(key for key, _, _ in entries) == sorted(keys)
    assert all(size == "2" and abs(int(at) - time.time()) < 3600 for _, size, at in entries)
    assert sum("continuation-token" in line for line in proxy.requests) == 3


def test_listings_after_a_key_and_of_folders_follow_pages(bucket, proxy):
    names = [f"a/{number}{number}/" for number in range(7)]
    for name in names:
        bucket.ok(f"put {name}x 1")

    def small_page(request):
        return proxy.store.ask(with_max_keys(request, 2))

    proxy.inject("list-type", small_page, math.inf)
    entries = bucket.ok("list a/ a/44").split()
    assert [entry.split("x:")[0] for entry in entries] == names[4:]
    assert len(proxy.seen("list-type")) == 2
    assert bucket.ok("folders a/").split() == names


def test_keys_that_seaweed_hides_behind_emptied_folders_are_listed(bucket, proxy):
    """Plays its fault, as making so many objects takes long: one key in five is an empty folder."""
    prefix = bucket.url.rsplit("/", 1)[1]
    entries = [(f"{prefix}/a/{number:05}/x", number % 5 > 0) for number in range(12_000)]

    def page(request):
        query = dict(parse_qsl(request.target.partition("?")[2]))
        later = [entry for entry in entries if entry[0] > query.get("start-after", "")]
        about = "<Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
        seen = [key for key, is_there in later[: int(query.get("max-keys", 1000))] if is_there]
        body = "".join(f"<Contents><Key>{key}</Key>{about}</Contents>" for key in seen)
        body += "<IsTruncated>false</IsTruncated>"
        return Response(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())

    proxy.inject("list-type", page, math.inf)
    listed = [f"{prefix}/{entry.split(':')[0]}" for entry in bucket.ok("list a/").split()]
    assert listed == [key for key, is_there in entries if is_there]


def test_the_punctuation_of_tenants_is_encoded_and_decoded(bucket, proxy):
    bucket.ok("put a/(!*')/x 1")
    assert proxy.requests[-1].endswith("/a/%28%21%2A%27%29/x")

    def escape(request):
        reply = proxy.store.send(request)
        assert b"&#39;" in reply.body
        return Response(200, reply.body.replace(b"&#39;", b"&apos;"))

    proxy.inject("list-type", escape, math.inf)
    assert bucket.ok("list a/").startswith("a/(!*')/x:1:")
    assert bucket.ok("folders a/") == "a/(!*')/"


def test_a_listing_that_cannot_go_on_fails(bucket, proxy):
    page = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    proxy.inject("list-type", Response(200, page))
    assert re.match("unavailable .* cut the listing short", bucket("list a/"))


def test_a_multipart_upload_survives_faults_at_each_step(bucket, proxy):
    proxy.inject(r"\?uploads=", error(503, "SlowDown"))
    proxy.inject("partNumber=2", proxy.lose_reply)
    proxy.inject(COMPLETE, Response(200, b"  \n" + error(200, "InternalError").body))
    proxy.inject(COMPLETE, Response(200, b"  \n"))
    proxy.inject(COMPLETE, proxy.lose_reply)
    proxy.inject(COMPLETE, error(404, "NoSuchUpload"))
    size = 16 * MIB + 5
    bucket.ok(f"upload big {size}")
    assert bucket.ok(f"read big 0 {size}") == "0"
    assert proxy.store.keys(bucket.url) == ["big"]
    assert open_uploads(proxy, bucket) == 0


def test_a_slow_completion_is_waited_for(connect, proxy):
    def silent(request):
        time.sleep(10)
        return proxy.store.send(request)

    def spaces(seconds, end):
        def chunks(request):
            yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
            for _ in range(seconds):
                time.sleep(1)
                yield b" "
            yield re.sub(rb"<\?xml.*?\?>", b"", end(request).body)

        return lambda request: Response(200, trickle=chunks(request))

    def hang_up_and_go_on(request):
        threading.Timer(8, proxy.store.send, [request]).start()

    def fail_but_succeed(request):
        proxy.store.send(request)
        return error(200, "InternalError")

    gone, busy = error(404, "NoSuchUpload"), error(409, "OperationAborted")
    # By key: the timeout, of which 0 is the default, and what each try of the completion meets.
    cases = {
        "silent": (0, [silent]),
        "spaces": (0, [spaces(10, proxy.store.send)]),
        "spaces-beyond-the-longest-silence": (500, [spaces(13, proxy.store.send)]),
        "spaces-then-error": (0, [spaces(5, lambda _: error(200, "SlowDown")), proxy.store.send]),
        "error-but-done": (0, [spaces(5, fail_but_succeed), gone]),
        "gone-before-it-appears": (0, [hang_up_and_go_on, gone]),
        "busy-until-it-appears": (0, [hang_up_and_go_on, *[busy] * 9]),
    }
    size = 8 * MIB + 1
    buckets = {key: connect(timeout_ms=timeout) for key, (timeout, _) in cases.items()}
    for key, (_, faults) in cases.items():
        for fault in faults:
            proxy.inject(rf"POST .*/{key}\?uploadId=", fault)
    with ThreadPoolExecutor(len(cases)) as pool:  # side by side, as each is slow
        answers = pool.map(lambda key: buckets[key](f"upload {key} {size}").strip(), cases)
        assert dict(zip(cases, answers, strict=True)) == dict.fromkeys(cases, "ok")
    for key, (_, faults) in cases.items():
        assert len(proxy.seen(rf"POST .*/{key}\?uploadId=")) == len(faults), key
        assert buckets[key].ok(f"read {key} {size - 100} 100") == "0"


@pytest.mark.parametrize(
    ("step", "reply"),
    [("partNumber=2", error(403, "AccessDenied")), (COMPLETE, error(404, "NoSuchUpload"))],
    ids=["part", "complete"],
)
def test_a_failed_upload_is_aborted(bucket, proxy, step, reply):
    open_then = []
    proxy.inject(step, lambda _: open_then.append(open_uploads(proxy, bucket)) or reply)
    assert bucket(f"upload big {8 * MIB + 1}").startswith("unavailable")
    assert (open_then, open_uploads(proxy, bucket)) == ([1], 0)
    assert bucket("get big").startswith("not_found")


def test_an_abandoned_upload_is_aborted(bucket, proxy):
    bucket.ok(f"upload big {8 * MIB + 1} abandon")
    assert [line.split()[0] for line in proxy.requests] == ["POST", "PUT", "DELETE"]
    assert open_uploads(proxy, bucket) == 0
