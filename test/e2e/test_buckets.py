"""What every object store must do, also on a bad day, and the ways of GCS and Azure."""

import json
import math
import re
import ssl
import subprocess
import threading
import time
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from bucket_support import MIB, PROGRAMS
from harness.program import environment
from s3_support import Proxy, Request, Response, error
from stores import ACCOUNT, ACCOUNT_KEY, AZURE_VERSION, KMS_KEY, Minio, azure_hmac
from transport import make_certificate

pytestmark = pytest.mark.stores("seaweed", "azurite", "gcs-model")


def only(*stores):
    return pytest.mark.stores(*stores, only=True)


def test_it_does_what_every_bucket_must(proxy):
    env = environment({**proxy.store.env, "FORNAX_TEST_BUCKET": proxy.store.new_bucket()})
    done = subprocess.run([PROGRAMS / "unit/bucket_test"], env=env, capture_output=True, text=True)
    faults = re.findall("^expected .*|^.* error: ", done.stderr, re.MULTILINE)
    if isinstance(proxy.store, Minio) and len(faults) == 2:
        assert faults[0].startswith('expected failed_precondition with "has changed", got success')
        pytest.xfail("this MinIO takes If-Match for an object that has been deleted")
    assert done.returncode == 0 and done.stdout.startswith("object"), done.stdout + done.stderr


def test_the_check_at_the_start_leaves_nothing(bucket, proxy):
    assert proxy.store.keys(bucket.url) == []


def test_the_check_survives_a_lost_reply(connect, proxy):
    proxy.inject("PUT", proxy.lose_reply)
    assert connect().opened == "ok"


def test_read_only_writes_nothing(connect, proxy):
    driver = connect("read-only")
    assert driver.opened == "ok"
    for call in ("put a 1", "upload a 1", "delete a", "delete-many a 2"):
        assert re.match("permission_denied .* opened read only", driver(call))
    assert {line.split()[0] for line in proxy.requests} == {"GET"}


def test_https_needs_a_trusted_certificate(connect, proxy, tmp_path):
    certificate, key = make_certificate(tmp_path / "tls")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Proxy(proxy.store, tls) as secure:
        assert "certificate" in connect(**secure.env).opened
        assert secure.requests == []
        bundle = "AWS_CA_BUNDLE" if proxy.store.name == "S3" else "SSL_CERT_FILE"
        driver = connect(**secure.env, **{bundle: str(certificate)})
        driver.ok(f"upload a {2 * MIB}")
        assert driver.ok(f"read a 7 100 {MIB} {MIB}") == "0"


def test_a_put_that_timed_out_but_succeeded_happens_once(connect, proxy):
    bucket = connect(timeout_ms=1500)
    proxy.inject("PUT", proxy.stall_reply)
    assert bucket("put a first").startswith("failed_precondition")
    version, content = bucket.ok("get a").split()
    assert content == "first"
    proxy.inject("PUT", proxy.lose_reply)
    assert bucket(f"put a second {version}").startswith("failed_precondition")
    assert bucket.ok("get a").endswith(" second")


@pytest.mark.parametrize("silently", [False, True])
def test_a_store_that_is_cut_off_fails_and_comes_back(connect, proxy, silently):
    bucket = connect(timeout_ms=700)
    proxy.cut_off(silently)
    assert re.match(r"unavailable .*/a: gave up after \d+ tries", bucket("get a"))
    proxy.restore()
    assert bucket("get a").startswith("not_found")


def test_a_reply_that_is_cut_short_is_never_taken(bucket, proxy):
    def cut_short(request):
        reply = proxy.store.send(request)
        headers = {**reply.headers, "content-length": str(len(reply.body))}
        return Response(reply.status, reply.body[:-2], headers)

    bucket.ok("put a content")
    bucket.ok("upload b 5000")
    proxy.inject("GET", cut_short)
    assert bucket.ok("get a").split()[1] == "content"
    proxy.inject("GET", cut_short)
    assert bucket.ok("read b 10 100 200 1000") == "0"


def test_a_store_that_ignores_ranges_gives_no_wrong_bytes(bucket, proxy):
    bucket.ok("upload a 1000")
    proxy.inject("GET", Response(206, b"x" * 10, {"content-range": "bytes 0-9/1000"}))
    proxy.inject("GET", Response(200, b"x" * 1000))
    assert bucket.ok("read a 5 10") == "0"


def test_ranges_are_joined_over_gaps_up_to_a_size(bucket, proxy):
    bucket.ok(f"upload a {10 * MIB}")
    for ranges, requests in [
        ("0 10 10 10 7 0 500 70000", 1),
        (f"0 10 {MIB + 10} 10", 1),
        (f"0 10 {MIB + 11} 10", 2),
        (" ".join(f"{i * MIB} 1000" for i in range(10)), 2),
    ]:
        proxy.requests.clear()
        assert bucket.ok(f"read a {ranges}") == "0"
        assert len(proxy.requests) == requests


def test_a_batch_runs_side_by_side_on_kept_connections(bucket, proxy):
    bucket.ok("put a7 content")
    proxy.requests.clear()
    together = threading.Barrier(64, timeout=30)
    proxy.inject("GET", lambda request: (together.wait(), proxy.store.send(request))[1], 64)
    for _ in range(3):
        assert bucket.ok("get-many a 100 4") == "1 4"
    assert not together.broken
    assert len(proxy.requests) == 300
    assert proxy.connections == 64


def test_a_request_may_wait_while_the_rest_of_its_batch_moves(connect, proxy):
    def answer_in_turn(request):
        time.sleep(0.2 * int(re.search(r"(/|%2F)a(\d+)", request.target)[2]))
        return Response(200, b"x")

    bucket = connect(timeout_ms=1000)
    proxy.requests.clear()
    proxy.inject("GET", answer_in_turn, math.inf)
    assert bucket.ok("get-many a 12 0") == "12 12"
    assert len(proxy.requests) == 12


def test_a_batch_fails_with_the_object_that_did(connect, proxy):
    bucket = connect(timeout_ms=1000)
    proxy.inject(r"/a3\b", proxy.store.error(403, "AccessDenied"))
    assert re.match(r"unavailable .*/a3: \w+ answered 403", bucket("get-many a 9 0"))
    proxy.inject(r"/b5\b", proxy.stall, math.inf)
    assert re.match("unavailable .*/b5: gave up", bucket("get-many b 9 0"))


def test_the_start_of_an_object_is_checked(bucket, proxy):
    bucket.ok("put a0 content")
    proxy.inject("GET", Response(206, b"co", {"content-range": "bytes 0-1/7"}))
    proxy.inject("GET", Response(206, b"tent", {"content-range": "bytes 3-6/7"}))
    proxy.inject("GET", Response(200, b"content"))
    proxy.requests.clear()
    assert bucket.ok("get-many a 1 4") == "1 4"
    assert len(proxy.requests) == 4
    proxy.inject("GET", proxy.store.error(416, "InvalidRange"))  # as for an empty object
    assert bucket.ok("get-many a 1 4") == "1 0"


@pytest.mark.parametrize("condition", ["If-None-Match", "If-Match"])
def test_a_store_that_ignores_a_condition_is_refused(connect, proxy, condition):
    def without(request):
        return proxy.store.send(replace(request, target=re.sub(parameter, "", request.target)))

    if proxy.store.name == "GCS":
        parameter = "&ifGenerationMatch=" + ("0" if "None" in condition else "[1-9].*")
        condition = "ifGenerationMatch" + ("=0" if "None" in condition else "")
        proxy.inject("PUT", without, math.inf)
    else:
        proxy.ignore(condition.lower())
    driver = connect()
    assert re.match(f"failed_precondition .* ignores {condition},", driver.opened)
    assert proxy.store.keys(driver.url) == []


def test_a_store_without_conditions_is_refused(connect, proxy):
    proxy.inject("PUT", proxy.store.error(501, "NotImplemented"), math.inf)
    assert re.search(r"conditional write: \w+ answered 501 NotImplemented", connect().opened)


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_passing_errors_are_tried_again(bucket, proxy, status):
    for call, method in ("put a content", "PUT"), ("get a", "GET"), ("delete-many a 1", ""):
        proxy.requests.clear()
        proxy.inject(method, proxy.store.error(status, "Busy"))
        bucket.ok(call)
        assert len(proxy.requests) == 2


def test_a_missing_bucket_is_not_a_missing_key(bucket, connect, proxy):
    opened = connect("read-only", url=f"{proxy.store.scheme}://absent/x").opened
    assert re.match("unavailable .*( 404|may not exist)", opened)
    for reply in proxy.store.error(404, "ContainerNotFound"), Response(404, b"<html>no</html>"):
        for call in ("get a", "read a 0 1", "delete a", "list a/", "put a 1 7", "get-many a 1 0"):
            proxy.inject("", reply)
            assert re.match("unavailable .* 404", bucket(call))
    assert bucket("get a").startswith("not_found")


def test_neither_a_listing_nor_a_new_object_can_be_absent(bucket, proxy):
    absent = {
        "S3": error(404, "NoSuchKey"),
        "GCS": Response(404, b"No such object: fornax/a"),
        "Azure": error(404, "BlobNotFound"),
    }[proxy.store.name]
    proxy.inject("", absent, math.inf)
    assert bucket("get a").startswith("not_found")
    for call in ("list a/", "folders a/", "put a 1", "upload a 1"):
        assert re.match("unavailable .* 404", bucket(call))


def test_listings_follow_pages(bucket, proxy):
    store = proxy.store
    limit = {"S3": "max-keys", "GCS": "maxResults", "Azure": "maxresults"}[store.name]

    def small_page(request):
        assert store.send(request).status == 200  # the signature is good
        target = re.sub(rf"&{limit}=\d+", "", request.target)
        return store.ask(replace(request, target=f"{target}&{limit}=2"))

    def half(request):
        return Response(200, store.send(request).body[:-20])

    names = [f"a/{number}{number}/" for number in range(5)]
    for name in names:
        bucket.ok(f"put {name}x 12")
    proxy.requests.clear()
    proxy.inject("GET", half)
    proxy.inject("GET", Response(200, b"{}"))
    proxy.inject("GET", small_page, math.inf)
    entries = [entry.split(":") for entry in bucket.ok("list a/").split()]
    assert [key for key, _, _ in entries] == [f"{name}x" for name in names]
    assert all(size == "2" and abs(int(at) - time.time()) < 3600 for _, size, at in entries)
    assert len(proxy.requests) == 2 + 3
    assert [entry[:5] for entry in bucket.ok("list a/ a/22").split()] == names[2:]
    assert bucket.ok("folders a/").split() == names


@only("gcs-model", "azurite")
def test_an_unchanged_object_is_not_sent(bucket, proxy):
    version = bucket.ok("put a content")
    assert bucket.ok(f"refresh a {version}") == f"{version} unchanged"
    assert proxy.seen("GET")[-1].status == 304


@only("gcs-model", "azurite")
def test_an_upload_survives_a_fault_at_each_step(bucket, proxy):
    spoiled = set()

    def lose_the_first_reply(request):
        step = request.target, request.headers.get("content-range")
        reply = proxy.store.send(request)
        return reply if step in spoiled else spoiled.add(step)

    proxy.inject("", proxy.store.error(503, "Busy"))
    proxy.inject("^(PUT|POST)", lose_the_first_reply, math.inf)
    size = 16 * MIB + 5
    bucket.ok(f"upload big {size}")
    assert len(spoiled) == 4
    assert bucket.ok(f"read big 0 {size}") == "0"
    assert proxy.store.keys(bucket.url) == ["big"]


@only("gcs-model", "azurite", "minio")
def test_a_write_that_was_damaged_on_its_way_is_not_kept(bucket, proxy):
    def damage(request):
        return proxy.store.ask(replace(request, body=request.body[:-1] + b"?"))

    proxy.inject("^PUT", damage)
    proxy.inject("^PUT", proxy.store.error(400, "Enough"))
    assert re.match("unavailable .* 400", bucket("put a content"))
    assert proxy.seen(r"^PUT .*/a\b")[0].status == 400
    assert proxy.store.keys(bucket.url) == []


# GCS


@only("gcs-model")
def test_a_part_that_gcs_kept_half_of_is_sent_again(bucket, proxy):
    def keep_half(request):
        headers = {"content-range": f"bytes 0-{4 * MIB - 1}/*"}
        return proxy.store.send(replace(request, headers=headers, body=request.body[: 4 * MIB]))

    proxy.inject("upload_id", keep_half)
    bucket.ok(f"upload big {8 * MIB + 1}")
    assert bucket.ok(f"read big 0 {8 * MIB + 1}") == "0"


@only("gcs-model")
def test_an_abandoned_upload_to_gcs_is_cancelled(bucket, proxy):
    bucket.ok(f"upload big {8 * MIB + 1} abandon")
    assert [one.status for one in proxy.seen("big")] == [200, 308, 499]


@only("gcs-model")
def test_gcs_is_not_believed_to_have_stored_other_bytes(bucket, proxy):
    other = {"generation": "7", "crc32c": "AAAAAA=="}
    proxy.inject("PUT", Response(200, json.dumps(other).encode()))
    assert bucket("put a content").endswith("GCS stored other bytes than it was sent")
    seen = {}
    proxy.inject("PUT", lambda request: seen.update(request.headers) or proxy.store.send(request))
    bucket.ok("put b 123456789")
    assert seen["x-goog-hash"] == "crc32c=4waSgw=="  # the check value of CRC-32C, E3069283


@only("gcs-model")
def test_a_bare_not_found_counts_only_from_a_server_that_says_no_more(bucket, connect, proxy):
    bare = Response(404, b"Not Found\n")
    proxy.inject("", bare)
    assert bucket("get a").startswith("unavailable")
    proxy.inject("alt=media", bare, math.inf)
    assert connect("read-only")("get a").startswith("not_found")
    assert "may not exist" in connect("read-only", url="gs://absent").opened


@only("gcs-model")
def test_a_policy_of_the_organisation_is_no_failed_condition(connect, proxy):
    proxy.inject("PUT", proxy.store.error(412, "orgPolicyConstraintFailed"), math.inf)
    assert re.match("unavailable .* 412 orgPolicyConstraintFailed", connect().opened)


# Azure


def sas(permissions, expiry="2999-01-01T00:00:00Z"):
    """For the container."""
    resource = f"/blob/{ACCOUNT}/fornax"
    lines = [permissions, "", expiry, resource, "", "", "", AZURE_VERSION, "c", *[""] * 7]
    signature = azure_hmac("\n".join(lines))
    return urlencode(
        {"sv": AZURE_VERSION, "sr": "c", "sp": permissions, "se": expiry, "sig": signature}
    )


@only("azurite")
@pytest.mark.parametrize("way", ["sas", "string with a key", "string with a sas"])
def test_azure_takes_a_sas_or_a_connection_string(connect, proxy, way):
    endpoint = f"BlobEndpoint={proxy.env['AZURE_STORAGE_SERVICE_ENDPOINT']}/"
    name, value = {
        "sas": ("SAS_TOKEN", f"?{sas('rwdl')}\n"),
        "string with a key": (
            "CONNECTION_STRING",
            f"DefaultEndpointsProtocol=http;AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY};{endpoint};",
        ),
        "string with a sas": (
            "CONNECTION_STRING",
            f"{endpoint};SharedAccessSignature={sas('rwdl')}",
        ),
    }[way]
    driver = connect(AZURE_STORAGE_KEY="", **{f"AZURE_STORAGE_{name}": value})
    driver.ok("put a/b 1")
    assert driver.ok("list a/").startswith("a/b:1:")
    if way == "sas":
        driver.ok(f"upload big {8 * MIB + 1}")


@only("azurite")
def test_azure_names_what_is_wrong_with_a_key_or_a_sas(connect, proxy):
    reading = {"AZURE_STORAGE_KEY": "", "AZURE_STORAGE_SAS_TOKEN": sas("rl")}
    querier = connect("querier", **reading)
    assert querier.ok("list tenants/") == ""
    assert querier("put tenants/a 1").endswith("as a SAS the permissions rwdl")
    expired = sas("rwdl", "2001-01-01T00:00:00Z")
    for name, value in ("SAS_TOKEN", expired), ("KEY", "aHVudGVyMg=="):
        proxy.requests.clear()
        opened = connect(**{**reading, f"AZURE_STORAGE_{name}": value}).opened
        assert opened.endswith(f"check AZURE_STORAGE_{name}") and value[-12:] not in opened
        assert len(proxy.requests) == 1


@only("azurite")
def test_azures_other_conflicts_are_no_failed_condition(bucket, proxy):
    for status, code in (409, "ContainerBeingDeleted"), (412, "LeaseIdMissing"):
        proxy.inject("PUT", proxy.store.error(status, code))
        assert re.match(f"unavailable .* {code}", bucket("put a 1"))


@only("azurite")
def test_a_read_or_a_write_that_met_another_on_azure_is_tried_again(bucket, proxy):
    for code in "BlobModifiedWhileReading", "BlobHasBeenModified":
        for call in f"put {code} 1", f"get {code}":
            proxy.inject("", proxy.store.error(409, code))
            bucket.ok(call)


@only("azurite")
def test_azures_reason_for_refusing_credentials_is_shown(bucket, proxy):
    def refusal(code, detail=""):
        body = f"<Code>{code}</Code><Message>Server failed.\nRequestId:1</Message>"
        body += f"<AuthenticationErrorDetail>{detail}</AuthenticationErrorDetail>"
        proxy.inject("", Response(403, f"<Error>{body}</Error>".encode()))
        return bucket("get a")

    assert "header too old; check" in refusal("AuthenticationFailed", "Request date header too old")
    wrong = "The MAC signature found in the HTTP request 'hunter2' is not the same"
    assert "Server failed.; check" in refusal("AuthenticationFailed", wrong)
    assert "firewall" in refusal("AuthorizationFailure")


@only("azurite")
def test_names_that_end_in_a_dot_stay_apart_on_azure(bucket, connect, proxy):
    def as_azure(request):
        target = re.sub(r"\.+(?=/|$)", "", request.target)
        return proxy.store.ask(replace(request, target=target))

    proxy.inject("", as_azure, math.inf)
    keys = ["t/.../x", "t/a../x", "t/a./x", "t/a/x", "t/a/x."]
    for key in keys:
        bucket.ok(f"put {key} {key}")
    assert [bucket.ok(f"get {key}").split()[1] for key in keys] == keys
    assert sorted(entry.split(":")[0] for entry in bucket.ok("list t/").split()) == keys
    assert sorted(bucket.ok("folders t/").split()) == [key[:-1] for key in keys[:4]]
    assert bucket.ok("list t/a./").startswith("t/a./x:")
    pyroscopes = connect("read-only", url=bucket.url)  # is asked for the names that it was given
    assert pyroscopes.ok("get t/a./x").endswith(" t/a/x")


@only("azurite")
def test_a_slow_listing_of_azure_is_waited_for(connect, proxy):
    bucket = connect(timeout_ms=700)
    proxy.inject("comp=list", lambda request: time.sleep(1) or proxy.store.send(request), math.inf)
    assert bucket.ok("list a/") == ""


@only("azurite")
def test_the_folders_of_a_hierarchical_account_are_no_objects(bucket, proxy):
    def blob(name, kind):
        about = "<Last-Modified>Thu, 01 Jan 2026 00:00:00 GMT</Last-Modified>"
        about += f"<ResourceType>{kind}</ResourceType><Content-Length>0</Content-Length>"
        return f"<Blob><Name>{prefix}/{name}</Name><Properties>{about}</Properties></Blob>"

    prefix = bucket.url.rsplit("/", 1)[1]
    page = f"<Blobs>{blob('a/b', 'directory')}{blob('a/b/c', 'file')}</Blobs><NextMarker />"
    page = f'\ufeff<?xml version="1.0"?><EnumerationResults>{page}</EnumerationResults>'
    proxy.inject("comp=list", Response(200, page.encode()))
    assert bucket.ok("list a/") == "a/b/c:0:1767225600"


# What MinIO has of S3, and SeaweedFS has not


@only("minio")
@pytest.mark.parametrize(
    "name, value, how",
    [
        ("AWS_SERVER_SIDE_ENCRYPTION", "AES256", "AES256"),
        ("AWS_SSE_KMS_KEY_ID", KMS_KEY, "aws:kms"),
    ],
)
def test_objects_are_encrypted_as_asked(connect, proxy, name, value, how):
    def as_aws(request):
        begins = (
            "?" not in request.target and request.method == "PUT" or "uploads=" in request.target
        )
        if begins != ("x-amz-server-side-encryption" in request.headers):
            return error(403, "AccessDenied") if begins else error(400, "InvalidArgument")
        return proxy.store.send(request)

    proxy.inject("", as_aws, math.inf)
    assert "may demand AWS_SERVER_SIDE_ENCRYPTION" in connect().opened
    driver = connect(**{name: value})
    for key, size in ("small", 1000), ("big", 8 * MIB + 1):
        driver.ok(f"upload {key} {size}")
        assert driver.ok(f"read {key} {size - 100} 100") == "0"
        headers = proxy.store.on_object("HEAD", driver.url, key).headers
        assert headers["x-amz-server-side-encryption"] == how
        key_id = headers.get("x-amz-server-side-encryption-aws-kms-key-id", "")
        assert key_id.endswith(KMS_KEY) == (value == KMS_KEY)


@only("minio")
def test_a_bucket_with_object_lock_takes_writes(connect, proxy):
    def as_aws(request):
        if "content-md5" not in request.headers:
            return error(400, "InvalidRequest")
        return proxy.store.send(request)

    rule = "<Rule><DefaultRetention><Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
    lock = f"<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>{rule}"
    for request in (
        Request("PUT", "/locked", {"x-amz-bucket-object-lock-enabled": "true"}),
        Request("PUT", "/locked?object-lock=", body=f"{lock}</ObjectLockConfiguration>".encode()),
    ):
        assert proxy.store.ask(request).status == 200
    proxy.inject("PUT", as_aws, math.inf)
    driver = connect(url="s3://locked/x")
    for key, size in ("empty", 0), ("big0", 8 * MIB + 1):
        driver.ok(f"upload {key} {size}")
        headers = proxy.store.on_object("HEAD", driver.url, key).headers
        assert headers["x-amz-object-lock-mode"] == "GOVERNANCE"
    driver.ok("delete-many big 1")
    assert driver("get big0").startswith("not_found")
    driver.ok("put big0 again")


@only("minio")
@pytest.mark.parametrize("mode", [[], ["querier"]], ids=["writer", "querier"])
def test_a_store_that_matches_only_unquoted_etags_is_used(connect, proxy, mode):
    def as_ceph(request):
        if '"' in request.headers.get("if-match", ""):
            return error(412, "PreconditionFailed")
        return proxy.store.send(request)

    proxy.inject("PUT", as_ceph, math.inf)
    driver = connect(*mode)
    first = driver.ok("put a 1")
    assert driver('put a 2 "other"').startswith("failed_precondition")
    second = driver.ok(f"put a 2 {first}")
    proxy.requests.clear()
    assert driver(f"put a 3 {first}").startswith("failed_precondition")
    driver.ok(f"put a 3 {second}")
    assert len(proxy.requests) == 2
