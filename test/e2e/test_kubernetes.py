"""The Helm chart before a real API server, whose controllers make the pods."""

import itertools
import json
import time

import pytest
import yaml

from chart_support import CHART, EXTRAS, first_chart, helm
from harness import wait_for
from kubernetes_support import Kubernetes
from transport import tool

pytestmark = [pytest.mark.kubernetes, pytest.mark.outside]

KEYS = {"bucket": "s3://profiles", "accessKeyId": "a", "secretAccessKey": "b"}
SECURED = {"auth": {"existingSecret": "auth"}, "tls": {"existingSecret": "tls"}}
CLUSTER = ["compactor", "querier", "writer", "writer"]  # the autoscaler would add a querier
numbers = itertools.count()


def definition_of(kind):
    """In place of the Prometheus Operator's."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    return {"metadata": {"name": f"{plural}.{group}"}, "spec": spec | {"versions": [version]}}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")).serving() as started:
        for kind in "ServiceMonitor", "PrometheusRule":
            started.create(
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition_of(kind)
            )
        yield started


class Namespace:
    """A new one, under the restricted Pod Security level."""

    def __init__(self, kubernetes):
        self.kubernetes, self.name = kubernetes, f"ours-{next(numbers)}"
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        kubernetes.create("/api/v1/namespaces", {"metadata": {"name": self.name, "labels": labels}})

    def helm(self, command, *flags, values=None, chart=CHART):
        config = f"--kubeconfig={self.kubernetes.config}"
        return helm(
            command, "fornax", config, *flags, values=values or {}, chart=chart, namespace=self.name
        )

    def apply_template(self, *flags, values=None):
        """The reply for each kind."""
        rendered = yaml.safe_load_all(self.helm("template", *flags, values=values).stdout)
        return {thing["kind"]: self.kubernetes.apply(thing) for thing in rendered}

    def all(self, kind):
        return self.kubernetes.all(self.name, kind)

    def pod_with(self, text):
        return wait_for(lambda: [p for p in self.all("Pod").values() if text in str(p)], text)[0]

    def tokens(self):
        return self.all("Secret")["fornax-tokens"]["data"]


class TestWithTheUsualControllers:
    @pytest.fixture(scope="class", autouse=True)
    def controllers(self, kubernetes):
        with kubernetes.controllers():
            yield

    @pytest.mark.parametrize(
        "more", [{}, EXTRAS, EXTRAS | SECURED], ids=["plain", "extras", "secured"]
    )
    @pytest.mark.parametrize(
        "values, components",
        [
            ({}, ["single"]),
            ({"bucket": "gs://profiles", "gcs": {"existingSecret": "key"}}, ["single"]),
            ({"mode": "cluster", "s3": KEYS}, CLUSTER),
            ({"pyroscope": {"bucket": "s3://theirs"}}, ["querier"]),
            ({"pyroscope": {"bucket": "s3://theirs"}, "bucket": "azure://ours"}, CLUSTER),
        ],
        ids=["volume", "bucket", "cluster", "pyroscope", "beside"],
    )
    def test_the_pods_of_every_mode_are_admitted(self, kubernetes, values, components, more):
        here = Namespace(kubernetes)
        assert here.helm("install", values=values | more).stderr == ""

        def made():
            labels = [pod["metadata"]["labels"] for pod in here.all("Pod").values()]
            return sorted(each["app.kubernetes.io/component"] for each in labels) == components

        wait_for(made, "the pods")

    def test_a_pod_with_more_rights_would_not_be(self, kubernetes):
        here = Namespace(kubernetes)
        here.helm("install", values={"securityContext": {"allowPrivilegeEscalation": True}})
        wait_for(lambda: "violates PodSecurity" in str(here.all("Event")), "the refusal")
        assert here.all("Pod") == {}

    @pytest.mark.parametrize("flags", [[], ["--reuse-values"]], ids=["anew", "reusing"])
    def test_upgrades_keep_the_volume_and_then_the_tokens(self, kubernetes, tmp_path, flags):
        def identities():
            kinds = "StatefulSet", "PersistentVolumeClaim", "Service"
            return {(k, n): o["metadata"]["uid"] for k in kinds for n, o in here.all(k).items()}

        here, volume = (
            Namespace(kubernetes),
            {"single": {"volume": {"size": "7Gi", "storageClass": "a"}}},
        )
        here.helm("install", values=volume, chart=first_chart(tmp_path))
        here.pod_with("data-fornax-0")
        before = identities()
        assert ("PersistentVolumeClaim", "data-fornax-0") in before

        assert (
            "TOKENS ARE NEW" in here.helm("upgrade", *flags, values={} if flags else volume).stdout
        )
        pod, tokens = here.pod_with("--auth-file"), here.tokens()
        assert "--anonymous-push=*" in pod["spec"]["containers"][0]["args"]
        assert {"name": "data", "persistentVolumeClaim": {"claimName": "data-fornax-0"}} in pod[
            "spec"
        ]["volumes"]
        assert identities() == before

        template = here.all("StatefulSet")["fornax"]["spec"]["template"]
        assert "the same as before" in here.helm("upgrade", *flags, values=volume).stdout
        assert here.all("StatefulSet")["fornax"]["spec"]["template"] == template
        assert here.tokens() == tokens and identities() == before

    @pytest.mark.parametrize("reusing", ["--reuse-values", "--reset-then-reuse-values"])
    def test_a_cluster_of_the_first_release_is_upgraded_in_order(
        self, kubernetes, tmp_path, reusing
    ):
        def pause_writers(paused):
            """As `kubectl rollout pause` and `resume` do."""
            reply = kubernetes.api.request(
                "PATCH",
                kubernetes.path(here.name, "Deployment", "fornax-writer"),
                json.dumps({"spec": {"paused": paused}}).encode(),
                headers={"Content-Type": "application/merge-patch+json"},
            )
            assert reply.status == 200, reply.text

        here, values = Namespace(kubernetes), {"mode": "cluster", "s3": KEYS}
        here.helm("install", values=values, chart=first_chart(tmp_path))
        here.pod_with("--role=writer")
        pause_writers(True)
        here.helm("upgrade", reusing)
        here.pod_with("--peer-token-file")
        assert here.all("Deployment")["fornax-writer"]["spec"]["paused"]
        assert "--anonymous-push" not in str(here.all("Pod"))
        pause_writers(False)
        here.pod_with("--anonymous-push")

    def test_only_deleting_the_secret_replaces_the_tokens(self, kubernetes):
        here = Namespace(kubernetes)
        here.helm("install")
        tokens = here.tokens()
        gone = tool(
            "helm", "uninstall", "fornax", "-n", here.name, "--kubeconfig", kubernetes.config
        )
        assert not gone.returncode and not here.all("StatefulSet")
        here.helm("install")
        here.helm("upgrade", values={"auth": {"existingSecret": "fornax-tokens"}})
        here.helm("upgrade", "--reset-values")
        refusal = here.apply_template()["Secret"]
        assert refusal.status == 422 and "immutable" in refusal.text
        assert here.tokens() == tokens

    def test_new_tokens_restart_the_pods(self, kubernetes):
        here = Namespace(kubernetes)
        here.helm("install")
        tokens, pod = here.tokens(), here.pod_with("fornax-0")
        kubernetes.api.request("DELETE", kubernetes.path(here.name, "Secret", "fornax-tokens"))
        assert "TOKENS ARE NEW" in here.helm("upgrade").stdout
        assert not set(here.tokens().values()) & set(tokens.values())
        wait_for(
            lambda: here.pod_with("fornax-0")["metadata"]["uid"] != pod["metadata"]["uid"],
            "a new pod",
        )


def test_a_broken_pod_is_replaced_on_the_releases_that_would_wait_for_it(kubernetes):
    """1.35.0 turned on the feature that earlier releases have behind this gate."""
    with kubernetes.controllers("--feature-gates=MaxUnavailableStatefulSet=true"):
        waiting, mended = Namespace(kubernetes), Namespace(kubernetes)
        for here, version in (waiting, "1.34.0"), (mended, "v1.35.3-gke.1"):
            here.apply_template("--kube-version", version, values={"image": {"tag": "broken"}})
            here.pod_with("fornax:broken")
            here.apply_template("--kube-version", version, values={"image": {"tag": "sound"}})
        mended.pod_with("fornax:sound")
        time.sleep(1)
        waiting.pod_with("fornax:broken")
