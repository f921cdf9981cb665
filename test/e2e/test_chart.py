"""The Helm chart. Its cluster is started in test_cluster.py, which has an S3 at hand."""

import json
import re
import shutil

import pytest
import yaml

from chart_support import CHART, EXTRAS, NAMESPACE, Release, contents_of, first_chart, helm
from harness import ROOT, run, wait_for
from pyroscope_support import rows, unpack
from test_access import WRITES
from transport import JSON, TYPES, tool

CLUSTER = {"mode": "cluster", "s3": {"bucket": "s3://profiles/all", "existingSecret": "keys"}}
SINGLE = ("StatefulSet", "fornax")
SECURED = {"auth": {"existingSecret": "auth"}, "tls": {"existingSecret": "tls"}}
PYROSCOPE = {"pyroscope": {"bucket": "s3://theirs"}}
CUT_OVER = {
    "pyroscope": {"bucket": "s3://theirs", "cutOver": [1790000000, "shop=2026-10-01T12:00:00Z"]}
}


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    "values", [{}, CLUSTER | EXTRAS | SECURED, PYROSCOPE], ids=["single", "cluster", "pyroscope"]
)
def test_it_passes_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=values).stdout


def test_by_default_it_is_one_pod_whose_volume_outlives_it(serve, tmp_path):
    release, workload = Release(tmp_path, {}), ("StatefulSet", "fornax")
    assert set(release.objects) == {workload, ("Service", "fornax"), ("Secret", "fornax-tokens")}
    assert release.selected_by(release.objects["Service", "fornax"]["spec"]["selector"]) == [
        "fornax"
    ]
    pod = release.start(serve, workload, "127.0.0.2")
    assert release.passes_probes(workload, pod)
    pod.push({"main;work": 3})
    pod.stop()
    assert list(tmp_path.glob("*/data/data/blocks/*"))
    pod = release.start(serve, workload, "127.0.0.2")
    assert release.client(pod, "grafana").stacks() == {"main;work": 3}


def statuses(client):
    """Of a query, a push, an edit, an admin command, and the metrics."""
    edit = "/debuginfo.v1alpha1.DebuginfoService/DeleteDebuginfo"
    bodies = {
        TYPES: b"{}",
        "/ingest?name=x": b"main 1\n",
        edit: b'{"gnuBuildId": "ab"}',
        "/admin/v1/inspect": b"{}",
    }
    replies = [client.request("POST", path, body, headers=JSON) for path, body in bodies.items()]
    return [reply.status for reply in (*replies, client.get("/metrics"))]


def test_by_default_anyone_may_push_and_all_else_needs_a_token(serve, tmp_path):
    release = Release(tmp_path, {"serviceMonitor": {"enabled": True}})
    pod = release.start(serve, SINGLE, "127.0.0.2")
    assert statuses(pod) == [401, 200, 401, 401, 401]
    assert statuses(release.client(pod, "grafana")) == [200, 200, 200, 403, 200]
    assert statuses(release.client(pod, "agent")) == [403, 200, 200, 403, 403]
    assert [path.name for path in tmp_path.glob("*/auth/*")] == ["credentials"]

    [endpoint] = release.objects["ServiceMonitor", "fornax"]["spec"]["endpoints"]
    named = endpoint["authorization"]["credentials"]
    tokens = contents_of(release.objects["Secret", named["name"]])
    prometheus = pod.with_headers({"Authorization": f"Bearer {tokens[named['key']]}"})
    assert statuses(prometheus) == [403, 403, 403, 403, 200]
    others = contents_of(Release(tmp_path, {}).objects["Secret", named["name"]])
    assert len({*tokens.values(), *others.values()}) == 10


OWN_FILE = {
    "extraVolumes": [{"name": "auth", "secret": {"secretName": "auth"}}],
    "extraVolumeMounts": [{"name": "auth", "mountPath": "/own"}],
}


@pytest.mark.parametrize(
    "values, query, push",
    [
        ({"auth": {"generate": False}}, 200, 200),
        ({"auth": {"anonymousPush": False}}, 401, 401),
        ({"auth": {"anonymousPush": ["shop"]}, "flags": {"multi-tenant": True}}, 401, 200),
        ({"auth": {"existingSecret": "auth"}}, 401, 401),
        ({"auth": {"existingSecret": "auth", "anonymousPush": True}}, 401, 200),
        (OWN_FILE | {"single": {"flags": {"auth-file": "/own/credentials"}}}, 401, 401),
        (
            OWN_FILE | {"extraEnv": [{"name": "FORNAX_AUTH_FILE", "value": "/own/credentials"}]},
            401,
            401,
        ),
    ],
    ids=["off", "closed", "a tenant", "a secret", "an open secret", "a flag", "a variable"],
)
def test_who_needs_no_token(serve, tmp_path, values, query, push):
    release = Release(tmp_path, values, {"auth": {"credentials": run("token", "ours").stdout}})
    assert statuses(release.start(serve, SINGLE, "127.0.0.2"))[:2] == [query, push]


def test_without_tokens_it_answers_to_its_own_names(serve, tmp_path):
    ingress = {"enabled": True, "hosts": ["profiles.example"]}
    values = {"auth": {"generate": False}, "clusterDomain": "k8s.example", "ingress": ingress}
    pod = Release(tmp_path, values).start(serve, SINGLE, "127.0.0.2")
    ours = [
        f"fornax.{NAMESPACE}{end}" for end in ("", ".svc", ".svc.cluster.local", ".svc.k8s.example")
    ]
    for host in *ours, "profiles.example", "other.example":
        status = pod.with_headers({"Host": f"{host}:4040"}).get("/metrics").status
        assert status == (403 if host == "other.example" else 200), host


def test_the_notes_and_the_manual_give_grafana_the_same_data_source(tmp_path):
    """Only an install prints the notes, and Helm 3 asks a cluster even for a dry run."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shown = 'notes: {{ include "fornax/templates/NOTES.txt" . | toJson }}'
    (chart / "templates/notes.yaml").write_text(shown)
    rendered = helm("template", "fornax", "-s", "templates/notes.yaml", values={}, chart=chart)
    notes = yaml.safe_load(rendered.stdout)["notes"]
    assert "get secret fornax-tokens -o jsonpath='{.data.grafana-token}'" in notes
    example = re.compile(r"^ *apiVersion: 1\n.*?FORNAX_TOKEN\n", re.DOTALL | re.MULTILINE)
    source = yaml.safe_load(example.search(notes)[0])
    assert source["datasources"][0]["basicAuthUser"] == "grafana"
    manual = (ROOT / "docs/helm.md").read_text().replace("NAMESPACE", NAMESPACE)
    assert yaml.safe_load(example.search(manual)[0]) == source


def test_it_agrees_with_the_program_and_the_dockerfile(tmp_path):
    workload = Release(tmp_path, {}).objects["StatefulSet", "fornax"]
    assert container_of(workload)["image"] == run("--version").stdout.strip().replace(" ", ":")
    user = workload["spec"]["template"]["spec"]["securityContext"]
    assert f"\nUSER {user['runAsUser']}:{user['runAsGroup']}\n" in (ROOT / "Dockerfile").read_text()


def test_a_tag_of_digits_stays_as_it_is(tmp_path):
    objects = Release(tmp_path, {"image": {"tag": 20270101}}).objects
    assert container_of(objects[SINGLE])["image"] == "fornax:20270101"


def test_each_part_of_a_cluster_selects_its_own_pods(tmp_path):
    release = Release(tmp_path, CLUSTER)
    selected = {
        f"{kind} {name}": release.selected_by(selector.get("matchLabels", selector))
        for (kind, name), rendered in release.objects.items()
        if (selector := rendered.get("spec", {}).get("selector"))
    }
    assert selected == {
        "Deployment fornax-compactor": ["fornax-compactor"],
        "Service fornax-peers": ["fornax-querier"],
        **{
            f"{kind} {name}": [name]
            for kind in ("Deployment", "Service", "PodDisruptionBudget")
            for name in ("fornax-writer", "fornax-querier")
        },
    }
    assert release.objects["Service", "fornax-peers"]["spec"]["clusterIP"] == "None"


def test_either_the_autoscaler_or_the_deployment_counts_the_queriers(tmp_path):
    objects = Release(tmp_path, CLUSTER).objects
    target = objects["HorizontalPodAutoscaler", "fornax-querier"]["spec"]["scaleTargetRef"]
    assert "replicas" not in objects[target["kind"], target["name"]]["spec"]
    fixed = {"querier": {"replicas": 5, "autoscaling": {"enabled": False}}}
    objects = Release(tmp_path, CLUSTER | fixed).objects
    assert objects["Deployment", "fornax-querier"]["spec"]["replicas"] == 5
    assert ("HorizontalPodAutoscaler", "fornax-querier") not in objects


def test_the_autoscaler_heeds_only_our_container_where_kubernetes_can(tmp_path):
    for version, kind in ("1.26.9", "resource"), ("v1.27.0-eks-1", "containerResource"):
        objects = Release(tmp_path, CLUSTER, options=["--kube-version", version]).objects
        [metric] = objects["HorizontalPodAutoscaler", "fornax-querier"]["spec"]["metrics"]
        name = container_of(objects["Deployment", "fornax-querier"])["name"]
        assert metric[kind]["name"] == "cpu" and metric[kind].get("container", name) == name


def sources_of(workload):
    sources = "--(role|data|bucket|pyroscope-bucket|cut-over|peers)="
    return {
        arg.split("=dns:")[0] for arg in container_of(workload)["args"] if re.match(sources, arg)
    }


def test_pyroscopes_bucket_alone_makes_only_queriers(tmp_path):
    objects = Release(tmp_path, PYROSCOPE).objects
    kinds = ("Deployment", "Service", "PodDisruptionBudget", "HorizontalPodAutoscaler")
    others = {("Service", "fornax-peers"), ("Secret", "fornax-tokens")}
    assert set(objects) == {*others, *((kind, "fornax-querier") for kind in kinds)}
    querier = objects["Deployment", "fornax-querier"]
    assert sources_of(querier) == {"--role=querier", "--pyroscope-bucket=s3://theirs", "--peers"}
    assert [mount["name"] for mount in container_of(querier)["volumeMounts"]] == ["tmp", "auth"]


def test_beside_a_store_only_what_answers_queries_reads_pyroscopes_bucket(tmp_path):
    ours = "--bucket=s3://profiles/all"
    theirs = {
        "--pyroscope-bucket=s3://theirs",
        "--cut-over=1790000000",
        "--cut-over=shop=2026-10-01T12:00:00Z",
    }
    objects = Release(tmp_path, {"s3": CLUSTER["s3"]} | CUT_OVER).objects
    for role, more in (("writer", ()), ("compactor", ()), ("querier", ("--peers", *theirs))):
        assert sources_of(objects["Deployment", f"fornax-{role}"]) == {
            f"--role={role}",
            ours,
            *more,
        }
    single = Release(tmp_path, {"mode": "single"} | CUT_OVER).objects["StatefulSet", "fornax"]
    assert sources_of(single) == {"--role=all", "--data=/var/lib/fornax/data", *theirs}


@pytest.mark.parametrize(
    "mode, workload",
    [("", ("Deployment", "fornax-querier")), ("single", ("StatefulSet", "fornax"))],
    ids=["alone", "beside"],
)
def test_a_pod_answers_from_pyroscopes_mounted_directory(serve, tmp_path, mode, workload):
    values = {
        "mode": mode,
        "pyroscope": {
            "bucket": "/theirs",
            "cutOver": [1, "cache=2100-01-01T00:00:00Z"] if mode else [],
        },
        "flags": {"multi-tenant": True},
        "querier": {"flags": {"peers": "127.0.0.2:9095", "shutdown-delay": "1ms"}},
        "extraVolumes": [{"name": "theirs", "persistentVolumeClaim": {"claimName": "pyroscope"}}],
        "extraVolumeMounts": [{"name": "theirs", "mountPath": "/theirs", "readOnly": True}],
    }
    unpack("v2", tmp_path / "127.0.0.2/theirs")
    release = Release(tmp_path, values)
    pod = release.start(serve, workload, "127.0.0.2")
    wait_for(lambda: release.passes_probes(workload, pod), "the probes")
    next(row for row in rows("v2") if "cache" in row.selector).check(release.client(pod, "grafana"))


def test_flags_of_every_kind_arrive_and_a_roles_own_win(tmp_path):
    flags = {
        "retention": "7d",
        "max-samples": 20_000_000,
        "multi-tenant": True,
        "no-go-fixes": True,
    }
    values = {"flags": flags, "single": {"flags": {"retention": 0, "no-go-fixes": False}}}
    args = container_of(Release(tmp_path, values).objects["StatefulSet", "fornax"])["args"]
    assert [arg for arg in args if re.match(f"--({'|'.join(flags)})", arg)] == [
        "--max-samples=20000000",
        "--multi-tenant",
        "--retention=0",
    ]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A cluster with everything."""
    return Release(tmp_path_factory.mktemp("whole"), CLUSTER | EXTRAS)


def pods_of(release):
    return {
        name.removeprefix("fornax-"): workload
        for (kind, name), workload in release.objects.items()
        if kind == "Deployment"
    }


def source_of(workload, flag):
    """The volume from which the file of that flag comes, and the file's name in it."""
    container = container_of(workload)
    [path] = [arg.partition("=")[2] for arg in container["args"] if arg.startswith(f"{flag}=")]
    folder, _, name = path.rpartition("/")
    [mount] = [mount for mount in container["volumeMounts"] if mount["mountPath"] == folder]
    assert "subPath" not in mount
    volumes = workload["spec"]["template"]["spec"]["volumes"]
    return next(volume for volume in volumes if volume["name"] == mount["name"]), name


def test_every_role_gets_the_limits_and_a_change_restarts_none(whole, tmp_path):
    for workload in pods_of(whole).values():
        volume, name = source_of(workload, "--limits-file")
        text = whole.objects["ConfigMap", volume["configMap"]["name"]]["data"][name]
        assert yaml.safe_load(text) == EXTRAS["limits"] and "series: 20000000\n" in text
    as_text = "# ours\ndefaults: {series: 5}\n"
    changed = Release(tmp_path, CLUSTER | EXTRAS | {"limits": as_text})
    assert changed.objects["ConfigMap", "fornax-limits"]["data"] == {name: as_text}
    assert pods_of(changed) == pods_of(whole)


def test_only_queriers_get_the_remote_write_and_its_secret(whole, tmp_path):
    pods = pods_of(whole)
    assert [role for role, workload in pods.items() if "remote-write" in str(workload)] == [
        "querier"
    ]
    assert (
        "--remote-write-url=http://prometheus:9090/api/v1/write"
        in container_of(pods["querier"])["args"]
    )
    volume, key = source_of(pods["querier"], "--remote-write-token-file")
    assert (volume["secret"], key) == ({"secretName": "prometheus"}, "token")
    basic = {"remoteWrite": EXTRAS["remoteWrite"] | {"username": 1234567}}
    single = Release(tmp_path, basic).objects[SINGLE]
    assert "--remote-write-username=1234567" in container_of(single)["args"]
    assert source_of(single, "--remote-write-password-file") == (volume, "password")


@pytest.mark.parametrize(
    "bucket, annotation, args, labels",
    [
        ("s3://b", "eks.amazonaws.com/role-arn", [], {}),
        ("gs://b", "iam.gke.io/gcp-service-account", ["--cloud-metadata"], {}),
        (
            "azure://b",
            "azure.workload.identity/client-id",
            [],
            {"azure.workload.identity/use": "true"},
        ),
    ],
)
def test_a_clouds_identity(tmp_path, bucket, annotation, args, labels):
    account = {"create": True, "annotations": {annotation: "ours"}}
    objects = Release(tmp_path, {"bucket": bucket, "serviceAccount": account}).objects
    pod, given = objects[SINGLE]["spec"]["template"], container_of(objects[SINGLE])["args"]
    made = objects["ServiceAccount", pod["spec"]["serviceAccountName"]]
    assert made["metadata"]["annotations"] == account["annotations"]
    assert f"--bucket={bucket}" in given and "volumeClaimTemplates" not in objects[SINGLE]["spec"]
    assert [arg for arg in given if "metadata" in arg] == args
    assert {k: v for k, v in pod["metadata"]["labels"].items() if "azure" in k} == labels


def test_the_keys_of_several_clouds(tmp_path):
    values = {"bucket": "gs://ours", "gcs": {"existingSecret": "g"}, "mode": "single"}
    values |= {
        "pyroscope": {"bucket": "azure://theirs"},
        "azure": {"account": "x", "existingSecret": "a"},
    }
    container = container_of(Release(tmp_path, values).objects[SINGLE])
    assert [source["secretRef"]["name"] for source in container["envFrom"]] == ["g", "a"]
    assert {"name": "AZURE_STORAGE_ACCOUNT", "value": "x"} in container["env"]


def test_the_ingress_sends_pushes_to_writers_and_the_rest_to_queriers(whole, tmp_path):
    def backend(release, path):
        [rule] = release.objects["Ingress", "fornax"]["spec"]["rules"]
        fitting = [
            p for p in rule["http"]["paths"] if f"{path}/".startswith(p["path"].rstrip("/") + "/")
        ]
        name = max(fitting, key=lambda p: len(p["path"]))["backend"]["service"]["name"]
        assert ("Service", name) in release.objects
        return name

    pushes = [path.partition("?")[0] for _, path in WRITES]
    assert {backend(whole, path) for path in pushes} == {"fornax-writer"}
    for path in "/", TYPES, "/pyroscope/render", "/settings.v1.SettingsService/Set":
        assert backend(whole, path) == "fornax-querier"
    by_default = Release(tmp_path, CLUSTER | {"ingress": {"enabled": True, "hosts": ["a.example"]}})
    assert {backend(by_default, path) for path in pushes} == {"fornax-querier"}


def test_network_policies_let_in_only_who_is_named(whole, tmp_path):
    def admitted(release, role):
        policy = release.objects["NetworkPolicy", f"fornax-{role}"]["spec"]
        assert release.selected_by(policy["podSelector"]["matchLabels"]) == [f"fornax-{role}"]
        return [
            (rule["from"], [p["port"] for p in rule["ports"]]) for rule in policy["ingress"] or []
        ]

    metrics = (EXTRAS["networkPolicy"]["metricsFrom"], [4040])
    peers = [{"podSelector": whole.objects["Deployment", "fornax-querier"]["spec"]["selector"]}]
    assert admitted(whole, "writer") == [([{"namespaceSelector": {}}], [4040, 9095]), metrics]
    assert admitted(whole, "querier") == [
        ([{"podSelector": {}}], [4040, 9095]),
        metrics,
        (peers, [9095]),
    ]
    assert admitted(whole, "compactor") == [metrics]
    closed = Release(tmp_path, CLUSTER | {"networkPolicy": {"enabled": True, "pushFrom": []}})
    assert admitted(closed, "writer") == admitted(closed, "compactor") == []


def test_every_pod_is_scraped_through_one_service(whole):
    wanted = whole.objects["ServiceMonitor", "fornax"]["spec"]["selector"]["matchLabels"]
    [service] = [
        found
        for (kind, _), found in whole.objects.items()
        if kind == "Service" and wanted.items() <= found["metadata"]["labels"].items()
    ]
    assert len(whole.selected_by(service["spec"]["selector"])) == 3


ALERTS = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"][0]["rules"]


def test_the_alerts_are_those_of_the_manual_and_name_real_metrics(server):
    table = (ROOT / "docs/operating.md").read_text().split("| Alert |")[1].split("\n\n")[0]
    rows = table.splitlines()[2:]
    assert [row.split("`")[1] for row in rows] == [rule["alert"] for rule in ALERTS]
    served = server.get("/metrics").text
    for rule, row in zip(ALERTS, rows, strict=True):
        names = [name.removesuffix("_bucket") for name in re.findall(r"fornax_\w+", rule["expr"])]
        assert all(f"# TYPE {name} " in served for name in names), rule
        assert any(name in row for name in names), rule


# For each alert, series that make it fire, with the values of a minute each for nine hours.
QUIET = {
    'fornax_build_info{role="writer"}': "1x540",
    'fornax_ingest_profiles_total{service="a"}': "0+4x540",
    "fornax_store_logs{}": "2x540",
    "fornax_store_blocks{}": "100x540",
    "fornax_store_block_bytes{}": "3000x540",
    'fornax_store_aside_bytes{reason="expired"}': "0x520 100x20",
    "fornax_memory_limit_bytes{}": "100x540",
    "fornax_memory_used_bytes{}": "50x540",
    'fornax_rules_dropped_total{reason="series"}': "_x535 0x5",
    'fornax_requests_total{code="ok"}': "0+9x540",
}
TROUBLES = {
    "FornaxTenantMeetsLimit": {'fornax_tenant_refusals_total{tenant="a"}': "0+1x540"},
    "FornaxLimitsFileBad": {"fornax_limits_file_valid{}": "1x520 0x20"},
    "FornaxDataLoss": {'fornax_requests_total{code="data_loss"}': "_x535 1x5"},
    "FornaxRetentionTookMuch": {'fornax_store_aside_bytes{reason="expired"}': "0x520 9000x20"},
    "FornaxLogsNotSealed": {"fornax_store_logs{}": "3x540"},
    "FornaxBlocksPileUp": {"fornax_store_blocks{}": "100+1x540"},
    "FornaxNothingArrives": {'fornax_ingest_profiles_total{service="a"}': "_x540"},
    "FornaxRulesLag": {"fornax_rules_lag_seconds{}": "0x520 300x20"},
    "FornaxRulesDropMinutes": {'fornax_rules_dropped_total{reason="too_old"}': "_x535 7x5"},
    "FornaxMemoryFull": {"fornax_memory_used_bytes{}": "90x540"},
}


def test_promtool_finds_that_the_rules_fire_for_their_own_release(whole, tmp_path):
    def case(troubles, namespace, firing):
        labels = f'namespace="{namespace}",job="fornax-metrics",'
        series = [
            {"series": name.replace("{", "{" + labels), "values": values}
            for name, values in (QUIET | troubles).items()
        ]
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        asked = {"expr": "count by (alertname) (ALERTS)", "eval_time": "9h", "exp_samples": samples}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [asked]}

    every = {name: values for trouble in TROUBLES.values() for name, values in trouble.items()}
    cases = [case({}, NAMESPACE, []), case(every, NAMESPACE, TROUBLES), case(every, "other", [])]
    rules, tests = tmp_path / "rules.json", tmp_path / "tests.json"
    rules.write_text(json.dumps(whole.objects["PrometheusRule", "fornax"]["spec"]))
    tests.write_text(
        json.dumps({"rule_files": [str(rules)], "evaluation_interval": "10m", "tests": cases})
    )
    checked = tool("promtool", "check", "rules", rules, CHART / "alerts.yaml")
    assert not checked.returncode and f"{len(ALERTS)} rules found" in checked.stdout.decode()
    assert f"{len(ALERTS) - 1} rules found" in checked.stdout.decode()
    tested = tool("promtool", "test", "rules", tests)
    assert not tested.returncode, tested.stdout + tested.stderr


SCHEMA = json.loads((CHART / "values.schema.json").read_text())


def test_the_schema_knows_every_flag():
    flags = set(re.findall(r"^  --([\w-]+)", run("serve", "--help").stdout, re.MULTILINE))
    assert len(flags) > 50 and flags - SCHEMA["definitions"]["flags"]["properties"].keys() == set()


def test_the_schema_has_the_keys_of_the_limits_file(tmp_path):
    refusal = run("limits", "-", stdin="defaults: {stray: 1}", status=1).stderr
    keys = refusal.partition("there are ")[2].strip().split(", ")
    assert sorted(keys) == sorted(SCHEMA["definitions"]["limits"]["properties"])
    manual = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/limits.md").read_text(), re.DOTALL)[0]
    manual += "x-anchors: {}\n"
    release = Release(tmp_path, {"limits": yaml.safe_load(manual)})
    mounted = release.objects["ConfigMap", "fornax-limits"]["data"]["limits.yaml"]
    assert run("limits", "-", stdin=mounted).stdout == run("limits", "-", stdin=manual).stdout


def test_an_unknown_value_is_refused_at_every_level_of_ours():
    kubernetes_own = re.compile(
        "[aA]nnotations|[lL]abels|Context|nodeSelector|affinity|tlsConfig|resources/"
    )
    levels = []

    def with_strays(values, path):
        if not isinstance(values, dict) or kubernetes_own.search(path):
            return values
        levels.append(f"stray{len(levels)}x")
        return {levels[-1]: 1} | {key: with_strays(v, f"{path}/{key}") for key, v in values.items()}

    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    values = with_strays(defaults | {"limits": {"defaults": {}}}, "")
    refusal = helm("template", values=values, status=1).stderr
    assert len(levels) > 30 and [name for name in levels if name not in refusal] == []


def test_the_values_of_the_first_chart_give_the_same_pods(tmp_path):
    first = first_chart(tmp_path)
    values = yaml.safe_load((first / "values.yaml").read_text()) | CLUSTER | SECURED
    values |= {"serviceAccountName": "ours", "image": {"tag": 7}, "flags": {"retention": "90d"}}
    before = yaml.safe_load_all(helm("template", "fornax", values=values, chart=first).stdout)
    after = Release(tmp_path, values).objects
    for old in before:
        new = after.pop((old["kind"], old["metadata"]["name"]))
        assert new["spec"].get("selector") == old["spec"].get("selector")
        if old["kind"] == "Deployment":
            assert container_of(new) == container_of(old)
            assert new["spec"]["template"]["spec"]["serviceAccountName"] == "ours"
    assert after == {}


INGRESS = {"enabled": True, "hosts": ["a.example"]}


@pytest.mark.parametrize(
    "values, message",
    [
        ({"mode": "many"}, "mode is single or cluster"),
        ({"mode": "cluster"}, "needs bucket"),
        ({"s3": {"bucket": "profiles"}}, "takes s3://NAME/PREFIX"),
        ({"s3": {"accessKeyId": "a"}}, "go together"),
        ({"s3": {"accessKeyId": "a", "secretAccessKey": "b", "existingSecret": "c"}}, "not both"),
        ({"pyroscope": {"bucket": "ftp://theirs"}}, "pyroscope.bucket takes s3://NAME/PREFIX"),
        ({"pyroscope": {"cutOver": "1790000000"}}, "cutOver"),
        (CUT_OVER, "needs pyroscope.bucket and a store"),
        ({"bucket": "gs://a", "s3": {"bucket": "s3://b"}}, "not both"),
        (
            {"pyroscope": {"structuredConfig": {"limits": {}}}},
            "use flags, as in flags.retention: 90d",
        ),
        (
            {"pyroscope": {"image": {}}, "minio": {}},
            "s3.endpoint\n  for pyroscope.image, use image",
        ),
        ({"auth": {"generate": "false"}}, "generate"),
        ({"auth": {"generate": False, "anonymousPush": False}}, "can keep nobody out"),
        ({"ingress": INGRESS}, "push without a token"),
        (CLUSTER | {"ingress": INGRESS | {"pushes": True}}, "push without a token"),
        ({"serviceAccount": {"annotations": {"a": "b"}}}, "needs serviceAccount.create"),
        ({"remoteWrite": {"url": "http://a", "username": "b"}}, "with the password"),
        ({"networkPolicy": {"enabled": True, "pushFrom": None}}, "pushFrom is missing"),
        ({"serviceMonitor": {"enabled": True}, "flags": {"auth-file": "/a"}}, "with metrics-token"),
        ({"fullnameOverride": "a #b"}, "fullnameOverride"),
        ({"prometheusRule": {"enabled": True}}, "needs serviceMonitor.enabled"),
        (EXTRAS | {"prometheusRule": {"enabled": True, "without": ["X"]}}, "has no X"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, message):
    assert message in helm("template", values=values, status=1).stderr
