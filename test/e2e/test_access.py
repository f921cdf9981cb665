"""Credentials, tenants, TLS, and what keeps web pages away from a server on loopback."""

import base64
import hashlib
import json
import re
import shutil
import ssl
import time
from urllib.parse import urlencode

import pytest

from harness import (
    CPU,
    ROOT,
    SAMPLE,
    Client,
    Sample,
    build_pprof,
    missing,
    need,
    now_ms,
    run,
    wait_for,
)
from transport import (
    JSON,
    PUSH,
    QUERIER,
    TYPES,
    Wire,
    frame,
    grpcurl,
    make_certificate,
    raw_grpc,
    tool,
)

GRANTS = {
    "reader": ("read", "a"),
    "writer": ("write", "a"),
    "both": ("read,write", "a,b"),
    "monitor": ("read", "*"),
    "pod": ("admin", "*"),
}
SPAN = "00f067aa0ba902b7"
RENDER = f"/pyroscope/render?query={CPU}%7B%7D&from=now-1h&until=now%2B1h"
READS = [("POST", TYPES), ("GET", RENDER), ("GET", "/pyroscope/label-values?label=__name__")]
WRITES = [
    ("POST", PUSH),
    ("POST", "/ingest?name=x"),
    ("POST", "/v1development/profiles"),
    ("POST", "/pyroscope/ingest?name=x"),
    ("POST", "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"),
]


def secret(name):
    return f"the-long-secret-of-{name}"


def entry(name, scopes, tenants):
    return f"{name} {scopes} {tenants} sha256:{hashlib.sha256(secret(name).encode()).hexdigest()}\n"


def bearer(name):
    return {"Authorization": f"Bearer {secret(name)}"}


def basic(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def statuses(client, routes):
    return {client.request(method, path, b"{}", headers=JSON).status for method, path in routes}


@pytest.fixture(scope="module")
def guarded(module_serve, tmp_path_factory):
    path = tmp_path_factory.mktemp("auth") / "credentials"
    path.write_text("# ours\n\n" + "".join(entry(name, *grant) for name, grant in GRANTS.items()))
    server = module_serve("--auth-file", path, "--multi-tenant", "--log-level", "debug")
    for tenant in "a", "b":
        server.with_headers(bearer("both")).tenant(tenant).push({f"of_{tenant}": 1})
    return server


@pytest.fixture(scope="module")
def open_server(module_serve):
    return module_serve("--allowed-hosts", "profiles.example")


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": "Basic ???"},
        {"Authorization": secret("pod")},
        {"Authorization": "Bearer " + entry("pod", "", "").split(":")[1].strip()},
        bearer("stranger"),
        basic("reader", secret("pod")),
    ],
)
def test_without_valid_credentials(guarded, headers):
    client = guarded.with_headers(headers).tenant("a")
    assert statuses(client, [*READS, *WRITES, ("GET", "/metrics")]) == {401}
    assert client.get(RENDER).headers["WWW-Authenticate"].startswith("Basic")
    from_our_page = client.with_headers({"X-Requested-With": "fornax"})
    assert "WWW-Authenticate" not in from_our_page.get(RENDER).headers
    assert client.get("/ready").status == 200


def test_scopes(guarded):
    reader, writer = (guarded.with_headers(bearer(name)) for name in ("reader", "writer"))
    assert statuses(reader, READS) == {200}
    assert statuses(reader, WRITES) == statuses(writer, READS) == {403}
    assert writer.request("POST", "/ingest?name=x", b"main 1\n").status == 200
    assert reader.get("/metrics").status == writer.get("/metrics").status == 403
    assert guarded.with_headers(bearer("monitor")).get("/metrics").status == 200


def test_a_credential_reaches_only_its_tenants(guarded):
    app = '{service_name="app"}'
    reader = guarded.with_headers(basic("reader", secret("reader")))
    assert reader.stacks(app) == reader.tenant("a").stacks(app) == {"of_a": 1}
    for tenants in "b", "a|b", "*", "anonymous":
        assert statuses(reader.tenant(tenants), READS) == {403}
    assert statuses(guarded.with_headers(bearer("writer")).tenant("b"), WRITES) == {403}
    both = guarded.with_headers(bearer("both"))
    assert both.tenant("b|a|b").stacks(app) == {"of_a": 1, "of_b": 1}
    assert statuses(both, READS) == {401}
    assert statuses(both.tenant("a|b"), WRITES) == {400}


def every_query():
    """The arguments of Client.request for each method of the querier, and each route that reads."""
    start, end, query = now_ms() - 3_600_000, now_ms() + 3_600_000, CPU + "{}"
    one = {"profileTypeID": CPU, "labelSelector": "{}", "start": start, "end": end}
    needs = {
        "LabelValues": {"name": "service_name"},
        "SelectMergeSpanProfile": {"spanSelector": [SPAN]},
        "SelectSeries": {"step": 15},
        "SelectHeatmap": {"step": 15, "queryType": "HEATMAP_QUERY_TYPE_INDIVIDUAL"},
        "SelectFunctionDetails": {"function": "of_a"},
        "Diff": {"left": one, "right": one},
        "AnalyzeQuery": {"query": query},
    }
    for name in re.findall(r"rpc (\w+)", (ROOT / "api/querier/v1/querier.proto").read_text()):
        yield "POST", f"/{QUERIER}/{name}", json.dumps({**one, **needs.get(name, {})}).encode()
    plain = {"query": query, "from": start, "until": end}
    sides = {side + key.title(): plain[key] for side in ("left", "right") for key in plain}
    for path, parameters in [
        ("/pyroscope/render", plain),
        ("/pyroscope/render-diff", sides),
        ("/pyroscope/label-values", {**plain, "query": "{}", "label": "service_name"}),
        ("/fornax/export", plain),
        ("/fornax/node-graph", plain),
    ]:
        yield "GET", f"{path}?{urlencode(parameters)}", None


def test_no_query_shows_anything_of_another_tenant(guarded):
    queries = list(every_query())
    assert len(queries) >= 20

    def answers(client, status=200):
        replies = [client.request(*query, headers=JSON) for query in queries]
        assert [reply for reply in replies if reply.status != status] == []
        return [reply.body for reply in replies]

    reader, other = (guarded.with_headers(bearer(name)) for name in ("reader", "both"))
    answers(guarded.tenant("a"), 401)
    answers(guarded.with_headers(bearer("writer")), 403)
    answers(reader.tenant("b"), 403)
    ours, theirs = answers(reader), answers(other.tenant("b"))
    for name in "process_cpu", "novel":
        profile = build_pprof([Sample("of_a;more", 7, {"span_id": SPAN})], time_ms=now_ms() + 9)
        other.tenant("b").push(profile, "newcomer", {"fresh": "yes"}, name=name)
    assert answers(reader) == ours
    changes = zip(queries, theirs, answers(other.tenant("b")), strict=True)
    assert [query[1] for query, before, after in changes if before == after] == []


@pytest.mark.parametrize("port", ["grpc", "http"])
def test_grpc_is_guarded_alike(guarded, port):
    def status(path, name, *tenants):
        headers = [
            f"authorization: Bearer {secret(name)}",
            *(f"x-scope-orgid: {t}" for t in tenants),
        ]
        return raw_grpc(getattr(guarded, port), path, frame(b""), *headers).status

    assert status(TYPES, "stranger", "a") == 16
    assert status(TYPES, "reader", "a") == 0
    assert status(TYPES, "reader", "b") == status(TYPES, "writer", "a") == 7
    assert status(PUSH, "reader", "a") == 7
    assert status(TYPES, "both", "a", "b") == 16
    assert status("/grpc.health.v1.Health/Check", "stranger") == 0


def test_no_secret_reaches_the_log(guarded):
    sent = [bearer("pod"), bearer("stranger"), basic(secret("pod"), secret("pod"))]
    for headers in sent:
        replies = guarded.with_headers(headers).tenant("a").get(RENDER).text
        value = headers["Authorization"]
        replies += raw_grpc(guarded.grpc, TYPES, frame(b""), f"authorization: {value}").message
        assert value.split()[1] not in guarded.log + replies
    assert "credentials are not valid" in guarded.log and "long-secret" not in guarded.log


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    path = tmp_path_factory.mktemp("auth") / "credentials"
    path.write_text("".join(entry(name, *grant) for name, grant in GRANTS.items()))
    return path


@pytest.fixture(scope="module")
def open_to_pushes(module_serve, credentials):
    return module_serve("--auth-file", credentials, "--anonymous-push", "*")


@pytest.mark.parametrize(
    "headers",
    [
        {},
        bearer("stranger"),
        basic("12345", "of-another-service"),
        {"Authorization": "Negotiate x"},
    ],
)
def test_an_anonymous_caller_may_push_and_nothing_more(open_to_pushes, headers):
    agent, service = open_to_pushes.with_headers(headers), f"app{len(str(headers))}"
    agent.push({"main": 2}, service)
    reader = open_to_pushes.with_headers(bearer("monitor"))
    assert reader.stacks(f'{{service_name="{service}"}}') == {"main": 2}
    assert not statuses(agent, WRITES) & {401, 403}
    sent = [f"{name.lower()}: {value}" for name, value in headers.items()]
    for port in open_to_pushes.grpc, open_to_pushes.http:
        assert raw_grpc(port, PUSH, frame(b""), *sent).message == "the request has no profiles"
        assert raw_grpc(port, TYPES, frame(b""), *sent).status == 16
    others = [*READS, ("GET", "/metrics"), ("POST", "/admin/v1/delete")]
    assert statuses(agent, others) == {401}


def test_of_all_methods_only_those_of_agents_are_open(open_to_pushes):
    def names(*words):
        return grpcurl(open_to_pushes.grpc, "list", *words).split()

    methods = [m for service in names() if not service.startswith("grpc.") for m in names(service)]
    paths = ["/{}/{}".format(*method.rsplit(".", 1)) for method in methods]
    replies = {path: open_to_pushes.request("POST", path, b"{}", headers=JSON) for path in paths}
    assert len(paths) > 20
    assert {
        path.split("/")[2] for path, got in replies.items() if got.status not in (401, 404)
    } == {
        "Push",
        "Export",
        "ShouldInitiateUpload",
        "UploadFinished",
    }


def test_anonymous_pushes_reach_only_the_open_tenants(serve, credentials):
    server = serve("--auth-file", credentials, "--anonymous-push", "c", "--multi-tenant")
    withdrawn = server.with_headers(bearer("stranger"))
    server.push({"unnamed": 1})
    withdrawn.tenant("c").push({"named": 1})
    server.with_headers(bearer("writer")).push({"of_a": 1})
    for client in server.tenant("a"), server.tenant("a|c"), withdrawn, withdrawn.tenant("a"):
        assert statuses(client, WRITES) == {401}
    for known in "writer", "monitor":  # a credential is held to its own rights
        assert statuses(server.with_headers(bearer(known)).tenant("c"), WRITES) == {403}
    reader = server.with_headers(bearer("monitor"))
    assert reader.tenant("c").stacks() == {"unnamed": 1, "named": 1}
    assert reader.tenant("a").stacks() == {"of_a": 1}


@pytest.mark.parametrize(
    "flags, part",
    [
        (["*"], "needs --auth-file"),
        (["a,*", "--auth-file=x"], "IDs with commas"),
        (["true", "--auth-file=x"], "without --multi-tenant"),
    ],
)
def test_a_mistake_in_anonymous_push_is_named(flags, part, tmp_path):
    ports = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]
    assert part in run("serve", *ports, "--anonymous-push", *flags, status=2, cwd=tmp_path).stderr


def test_a_page_that_points_its_name_here_cannot_push_anonymously(open_to_pushes):
    agent = open_to_pushes.with_headers({"Host": "profiles.example"})
    page = agent.with_headers({"Origin": "http://profiles.example"})
    agent.push({"main": 1})
    assert statuses(page, WRITES) == {403}
    page.with_headers(bearer("pod")).push({"main": 1})
    assert statuses(page.with_headers(bearer("pod")), READS) == {200}


def test_tenant_ids(serve, open_server):
    server = serve("--multi-tenant")
    assert statuses(server, READS + WRITES) == statuses(server.tenant(""), READS) == {401}
    for bad in "..", "a/b", "a|", "x" * 151:
        assert statuses(server.tenant(bad), READS[:1]) == {401}
        assert statuses(server.tenant(bad), READS[1:]) == {400}
    assert statuses(server.tenant("x" * 150), READS) == {200}
    # Without the flag, and without credentials, both headers are for a proxy and mean nothing.
    assert statuses(open_server.tenant("a/b").with_headers(bearer("x")), READS) == {200}


def test_credentials_change_without_a_restart(serve, tmp_path):
    path = tmp_path / "credentials"
    path.write_text(entry("old", "read", "*"))
    server = serve("--auth-file", path)
    old = server.with_headers(bearer("old"))
    path.write_text(f"new read * {secret('new')}\n")
    wait_for(lambda: "keeping the old credentials" in server.log, "the complaint")
    assert statuses(old, READS) == {200} and secret("new") not in server.log

    made = run("token", "new", "--scopes", "read")
    path.write_text(made.stdout)
    new = server.with_headers(basic("new", made.stderr.split()[-1]))
    wait_for(lambda: statuses(new, READS) == {200}, "the new credential")
    assert statuses(old, READS) == {401}


@pytest.mark.parametrize(
    "text, part",
    [
        ("# nothing\n", "holds no credentials"),
        ("\n" + entry("a", "root", "*"), "line 2: a scope is"),
        (entry("a", "read", "x,*"), "line 1: the tenants are"),
        (entry("a", "read", "x") + entry("a", "write", "y"), "line 2: an earlier line"),
    ],
)
def test_a_bad_auth_file_stops_the_start(tmp_path, text, part):
    (tmp_path / "credentials").write_text(text)
    ports = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]
    assert part in run("serve", *ports, "--auth-file", "credentials", status=1, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example:4040", "Origin": "http://rebound.example:4040"},
    ],
)
def test_a_foreign_page_can_neither_read_nor_push(open_server, headers):
    assert statuses(open_server.with_headers(headers), READS + WRITES) == {403}
    preflight = open_server.with_headers(headers).request("OPTIONS", TYPES)
    assert "Access-Control-Allow-Origin" not in preflight.headers


def test_links_proxies_and_our_own_page_are_let_in(open_server):
    for headers in [
        {"Origin": open_server.url},
        {"Origin": "https://grafana.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "host.docker.internal:4040"},
        {"Host": "profiles.example"},
    ]:
        assert statuses(open_server.with_headers(headers), READS) == {200}
    link = open_server.with_headers({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert link.get(RENDER).status == 200
    assert statuses(link, WRITES) == {403}  # a form
    assert "beyond loopback" not in open_server.log


@pytest.fixture(scope="module")
def image(module_serve):
    """The program as the Dockerfile starts it, in a network namespace that has only loopback."""
    script = f'{need("ip")} link set lo up && exec "$@"'
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "-"]
    if tool(*isolated, "true").returncode:
        missing("this user cannot make a network namespace")
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert dockerfile.endswith('ENTRYPOINT ["fornax"]\nCMD ["serve"]\n')
    words = " ".join(re.findall(r"^ENV (.*)", dockerfile, re.MULTILINE)).split()
    return module_serve(env=dict(word.split("=") for word in words), prefix=isolated)


def test_a_warning_beyond_loopback(image):
    assert image.log.count("listening beyond loopback without credentials") == 2


@pytest.mark.parametrize(
    "host, headers, get, post",
    [
        ("rebound.example:4040", ["Origin: http://rebound.example:4040"], 403, 403),
        ("rebound.example:4040", [], 403, 200),  # a page's GET, or a program's POST
        (
            "profiles.example",
            ["Origin: https://profiles.example", "Sec-Fetch-Site: same-origin"],
            200,
            200,
        ),
        *(
            (host, [f"Origin: http://{host}"], 200, 200)
            for host in (
                "localhost:4040",
                "10.1.2.3",
                "fornax:4040",
                "fornax.dev.svc.cluster.local",
            )
        ),
    ],
)
def test_the_image_is_not_read_through_dns_rebinding(image, host, headers, get, post):
    def status(path, *options):
        inside = [
            "nsenter",
            f"--target={image.process.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        sent = [
            f"-H{line}" for line in (f"Host: {host}", "Content-Type: application/json", *headers)
        ]
        curl = [need("curl"), "-sgo/dev/null", "-w%{http_code}", *sent, *options]
        return int(tool(*inside, *curl, f"http://127.0.0.1:4040{path}").stdout)

    assert status(RENDER) == status("/metrics") == get
    assert status(TYPES, "-d{}") == status("/ingest?name=x", "-dmain 1") == post
    assert status("/ready") == 200


@pytest.fixture
def secure(serve, tmp_path):
    cert, key = make_certificate(tmp_path / "first")
    server = serve(SAMPLE, "--tls-cert", cert, "--tls-key", key)
    server.tls = ssl.create_default_context(cafile=cert)
    return server, cert


def test_tls_on_the_http_port(secure):
    server, cert = secure
    wide = {f"main;{'f' * 200}{i}": 1 for i in range(10_000)}
    server.push(wide)
    assert server.stacks('{service_name="app"}') == wide
    for flag, version in ("--http1.1", b"1.1"), ("--http2", b"2"):
        done = tool(
            "curl", "-s", flag, "--cacert", cert, "-w", "%{http_version}", server.url + "/ready"
        )
        assert done.stdout == b"ready\n" + version
    query = ["query", '{service_name="sample"}', "--url", server.url]
    assert run(*query, "--tls-ca", cert).stdout
    assert "certificate" in run(*query, status=1).stderr
    with Wire(server.http, b"GET /ready HTTP/1.1\r\n\r\n") as plain:
        assert "https" in plain.reply().json()["message"]


def test_tls_for_grpc_and_a_renewed_certificate(secure, tmp_path):
    server, cert = secure

    def check(authority):
        for address in server.grpc, server.http:
            printed = grpcurl(address, f"{QUERIER}/ProfileTypes", flags=["-cacert", authority])
            assert json.loads(printed)["profileTypes"]

    check(cert)
    renewed, _ = make_certificate(tmp_path / "second")
    shutil.copytree(renewed.parent, cert.parent, dirs_exist_ok=True)
    wait_for(lambda: "certificate reloaded" in server.log, "the new certificate")
    check(renewed)
    with pytest.raises(ssl.SSLCertVerificationError):
        Client(server.url, tls=server.tls).get("/ready")


def test_credentials_from_a_pipe_are_read_once(serve):
    piped = 'exec "$@" --auth-file <(printf %s "$0")'
    server = serve(prefix=["bash", "-c", piped, entry("pod", "admin", "*")])
    time.sleep(1.5)  # a file would have been read again
    assert statuses(server.with_headers(bearer("pod")), READS) == {200}
    assert statuses(server, READS) == {401}


def test_a_key_that_is_not_the_certificates(tmp_path):
    (cert, _), (_, key) = make_certificate(tmp_path / "a"), make_certificate(tmp_path / "b")
    flags = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key]
    assert (
        f"{key} is not the certificate's key" in run("serve", *flags, status=1, cwd=tmp_path).stderr
    )
