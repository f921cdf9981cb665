"""Roles and identities on the three clouds. Every endpoint is a mock on loopback."""

import contextlib
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest

from bucket_support import Driver
from cluster_support import wait_until_ready
from harness import run, wait_for
from identities import BY_METADATA, WAYS, Cloud, rsa_key
from s3_support import Response

RENEWALS = "fornax_bucket_credential_renewals_total"
one_way_of_each_cloud = pytest.mark.parametrize("way", ["irsa", "google-file", "aks"])


@pytest.fixture
def cloud(way, start_store, tmp_path):
    with Cloud(start_store(WAYS[way]), tmp_path) as running:
        yield running


@pytest.fixture
def connect(cloud, way):
    with contextlib.ExitStack() as drivers:

        def start(timeout_ms=20_000, **env):
            mode = ["metadata"] if way in BY_METADATA else []
            url = cloud.store.new_bucket()
            driver = Driver(url, cloud.variables(way) | env, timeout_ms, *mode)
            drivers.callback(driver.close)
            return driver

        yield start


def lasting_longer_than_they_say(cloud):
    """The first credentials are due for renewal at once, and stay good."""

    def issue_once(request):
        cloud.lifetime = 1
        reply = cloud.issue(request)
        for grant in cloud.grants:
            grant.expires += 3600
            cloud.lifetime, cloud.fault = 3600, then
        return reply

    def then(request):
        released.wait(60)
        return (cloud.fault if cloud.fault is not then else cloud.issue)(request)

    released = threading.Event()
    cloud.fault = issue_once
    return released


@pytest.mark.parametrize("way", WAYS)
def test_credentials_are_renewed_ahead_while_requests_go_on(cloud, connect, way):
    issuer_may_answer = lasting_longer_than_they_say(cloud)
    driver = connect()
    assert driver.opened == "ok"
    asked = 3 if way == "ec2" else 1
    wait_for(lambda: len(cloud.issuer.requests) > asked, "a renewal")
    driver.ok("put a 1")
    assert len(cloud.grants) == 1
    issuer_may_answer.set()
    wait_for(lambda: driver.ok("get a") and cloud.grants[-1].uses and cloud.grants[1:], "new ones")
    assert not cloud.refusals


@pytest.mark.parametrize("way", ["irsa", "pod-identity", "google-file", "aks"])
def test_a_refusal_renews_them_with_the_newest_token(cloud, connect, way):
    driver = connect()
    proof = cloud.rotate()
    cloud.revoke()
    assert driver.ok("get-many a 20 0") == "0 0"
    assert cloud.refusals and len(cloud.grants) == 2
    assert cloud.grants[1].proof == ("" if way == "google-file" else proof)


@pytest.mark.parametrize("way", ["azure-vm"])
def test_azures_metadata_service_may_be_updating_and_give_an_old_token(cloud, connect):
    def issue(request):
        if len(cloud.issuer.requests) == 1:
            return Response(410)
        reply = json.loads(cloud.issue(request).body)  # its expires_in counts from its issue
        return Response(200, json.dumps(reply | {"expires_on": str(int(time.time()) + 2)}).encode())

    cloud.fault = issue
    assert connect().opened == "ok"
    wait_for(lambda: cloud.grants[1:], "a renewal", timeout=20)


def echo_the_proof(request):
    form = dict(parse_qsl(request.body.decode()))
    proof = form.get("WebIdentityToken") or form.get("assertion") or form["client_assertion"]
    if "WebIdentityToken" not in form:
        reply = {"error": "Denied", "error_description": f"not for {proof[-40:]}\r\n"}
        return Response(400, json.dumps(reply).encode())
    reply = f"<Error><Code>Denied</Code><Message>not for {proof}</Message></Error>"
    return Response(403, f"<ErrorResponse>{reply}</ErrorResponse>".encode())


@one_way_of_each_cloud
def test_a_failed_renewal_is_survived_and_then_named(cloud, connect, way):
    issuer_may_answer = lasting_longer_than_they_say(cloud)
    driver = connect(timeout_ms=700)
    cloud.fault = echo_the_proof
    issuer_may_answer.set()
    wait_for(lambda: len(cloud.issuer.requests) > 2, "renewals to fail")
    driver.ok("put a 1")
    cloud.revoke()
    assert re.search(r"cannot renew .* answered 40\d Denied: not for \*{30,} *$", driver("get a"))
    cloud.fault = None
    wait_for(lambda: driver("get a").startswith("ok"), "a renewal")


@pytest.mark.parametrize("way", ["irsa"])
def test_an_issuer_that_hangs_does_not_hold_up_the_end(cloud, connect):
    issuer_may_answer = lasting_longer_than_they_say(cloud)
    driver = connect()
    wait_for(lambda: len(cloud.issuer.requests) > 1, "a renewal")
    driver.close()
    assert len(cloud.issuer.requests) == 2  # it would have been tried again, had it timed out
    issuer_may_answer.set()


@one_way_of_each_cloud
def test_credentials_that_expire_under_load_cost_no_push(cloud, serve, way):
    """Each lasts two seconds. Some are revoked sooner, and every third renewal fails."""

    def flaky(request):
        cloud.rotate()
        is_down = len(cloud.issuer.requests) % 3 == 0
        return Response(503) if is_down else cloud.issue(request)

    def push(lane):
        names = []
        while not ending.is_set():
            names.append(f"p{lane}-{len(names)}")
            server.push({names[-1]: 1})  # once, and it raises if that fails
        return names

    cloud.lifetime, cloud.fault, ending = 2, flaky, threading.Event()
    flags = ["--bucket", cloud.store.new_bucket(), "--head-age", "1s", "--log-level", "debug"]
    server = serve(*flags, env=cloud.variables(way))
    wait_until_ready(server)
    with ThreadPoolExecutor() as pool:
        lanes = [pool.submit(push, lane) for lane in range(4)]
        try:
            wait_for(lambda: cloud.grants[3:] and cloud.grants[-1].uses, "renewals")
            wait_for(lambda: cloud.revoke() or cloud.refusals, "a refusal")
            wait_for(lambda: cloud.grants[-1].expires and cloud.grants[-1].uses, "one more")
        finally:
            ending.set()
    pushed = [name for lane in lanes for name in lane.result()]
    assert len(pushed) > 8 and server.stacks() == dict.fromkeys(pushed, 1)
    assert server.metric(RENEWALS, outcome="ok") >= 3
    print(len(pushed), "pushes;", len(cloud.grants), "grants;", cloud.refusals, "refusals")
    server.stop()
    assert "trying a request again" in server.log
    assert not [secret for secret in cloud.secrets() if secret[:20] in server.log]


@pytest.mark.parametrize("way", BY_METADATA)
def test_a_metadata_service_is_asked_only_when_told(cloud, serve, way):
    env, where = cloud.variables(way), ["--bucket", cloud.store.new_bucket()]
    loopback = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]
    for command in ["serve", *loopback], ["admin", "inspect"]:
        refused = run(*command, *where, env=env, status=1)
        assert re.search("no credentials: set .* --cloud-metadata", refused.stderr)
    assert cloud.issuer.connections == cloud.gate.connections == 0

    with_keys = serve(*where, "--cloud-metadata", env=env | cloud.store.env)
    with_keys.push({"a": 1})
    with_keys.stop()
    assert cloud.issuer.connections == 0

    assert serve(*where, env=env | {"FORNAX_CLOUD_METADATA": "true"}).stacks() == {"a": 1}
    run("admin", "verify", *where, "--cloud-metadata", env=env)
    assert len(cloud.grants) == 2


@pytest.mark.parametrize("way", [*BY_METADATA, "pod-identity", "ecs"])
def test_no_proxy_sees_what_a_metadata_service_is_asked(cloud, connect):
    assert connect(http_proxy=cloud.env["AWS_ENDPOINT_URL"]).opened == "ok"
    assert all("/fornax" in line for line in cloud.gate.requests)


@pytest.mark.parametrize("way", ["irsa"])
def test_a_credentials_file_comes_before_a_role(cloud, connect, tmp_path):
    named = connect(AWS_SHARED_CREDENTIALS_FILE=str(tmp_path / "absent")).opened
    assert named.endswith("absent: No such file or directory")
    (tmp_path / ".aws").mkdir()
    keys = "\n".join(f"{name.lower()}={value}" for name, value in cloud.store.env.items())
    (tmp_path / ".aws/credentials").write_text(f"[default]\n{keys}")
    assert connect(AWS_ENDPOINT_URL=cloud.store.env["AWS_ENDPOINT_URL"]).opened == "ok"
    assert cloud.issuer.connections == 0


@pytest.mark.parametrize(
    "way, name, value, message",
    [
        ("irsa", "AWS_ROLE_ARN", "", "set AWS_ROLE_ARN too"),
        ("irsa", "AWS_WEB_IDENTITY_TOKEN_FILE", "hunter2", "TOKEN_FILE must be the path of a file"),
        ("irsa", "AWS_WEB_IDENTITY_TOKEN_FILE", "./absent", "TOKEN_FILE: cannot read ./absent"),
        ("ecs", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "hunter2\nx: y", "not one line of ASCII"),
        ("ecs", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "0/x", "must begin with a slash"),
        ("ec2", "AWS_EC2_METADATA_DISABLED", "true", "no credentials: set AWS_ACCESS_KEY_ID"),
        ("google-file", "GOOGLE_APPLICATION_CREDENTIALS", '{"hunter2"}', "in GOOGLE_CREDENTIALS"),
        ("google-text", "GOOGLE_CREDENTIALS", '{"a": hunter2}', "not a key in JSON"),
        ("aks", "AZURE_TENANT_ID", "", "set AZURE_TENANT_ID and AZURE_CLIENT_ID"),
        ("aks", "AZURE_STORAGE_KEY", "hunter2!", "AZURE_STORAGE_KEY is not base64"),
        ("aks", "AZURE_STORAGE_SAS_TOKEN", "x?sig=hunter2", "must be the query of a URL"),
        ("aks", "AZURE_STORAGE_CONNECTION_STRING", "hunter2", "neither AccountKey nor"),
        ("aks", "AZURE_STORAGE_CONNECTION_STRING", "AccountKey=hunter2", "set AccountName in"),
    ],
)
def test_wrong_settings_are_named_and_not_repeated(cloud, connect, name, value, message):
    opened = connect(**{name: value}).opened
    assert opened.startswith("invalid_argument") and message in opened and "hunter2" not in opened
    assert cloud.issuer.connections == cloud.gate.connections == 0


@pytest.mark.parametrize("way", ["google-text"])
def test_what_is_wrong_with_a_google_key_is_named(cloud, connect):
    for change, message in [
        ({"type": "external_account"}, 'authorized_user, not "external_account"'),
        ({"private_key": rsa_key()[0][:900]}, "its private_key is not an RSA key in PEM"),
        ({"client_email": ""}, "it lacks client_email or private_key"),
    ]:
        assert connect(GOOGLE_CREDENTIALS=cloud.google_key(**change)).opened.endswith(message)
    saved_on_windows = "\ufeff" + cloud.google_key().replace("\n", "\r\n")
    assert connect(GOOGLE_CREDENTIALS=saved_on_windows).opened == "ok"


@pytest.mark.parametrize("way", ["aks"])
def test_a_secret_in_the_url_is_not_repeated(cloud, way):
    for url in "azure://fornax/a?sig=hunter2", "s3://me:hunter2@fornax":
        for command in ["inspect"], ["import", "--pyroscope-bucket", url]:
            refused = run("admin", *command, "--bucket", url, env=cloud.variables(way), status=None)
            assert "credentials go in variables" in refused.stderr
            assert refused.returncode and "hunter2" not in refused.stderr
