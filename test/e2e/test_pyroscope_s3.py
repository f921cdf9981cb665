"""Pyroscope's bucket on S3, where objects appear whole and every request can be seen."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster_support import SHARES, Hold, at_once, new_address
from harness import RpcError, wait_for
from places import Bucket
from pyroscope_profiles import PUSHES, cpu_stacks, pushes_of, time_of
from pyroscope_queries import KEEP_ALL, assert_same_answers, reader, send, service_stacks
from pyroscope_support import Object, check_answers, contents
from s3_support import Proxy

pytestmark = pytest.mark.cluster

MARK = "deletion-mark.json"


@pytest.fixture
def bucket(serve, seaweed):
    return Bucket(serve, seaweed)


def upload(bucket, files):
    at_once(lambda item: bucket.write(*item), list(files.items()))


def of_v2(wanted):
    return {key: data for key, data in contents("v2").items() if wanted(Object.of(key, data))}


@pytest.mark.stores("azurite", "gcs-model")
def test_it_is_read_and_imported_on_any_store(serve, object_store):
    theirs, ours = Bucket(serve, object_store), Bucket(serve, object_store)
    upload(theirs, contents("v2"))
    check_answers(reader(serve, theirs.url, env=theirs.env), "v2")
    ours.admin("import", "--pyroscope-bucket", theirs.url)
    assert service_stacks(ours.serve(*KEEP_ALL)) == cpu_stacks(pushes_of("v2", "api"))
    assert "overlaps" in theirs.refusal("--pyroscope-bucket", theirs.url, status=2)


@pytest.mark.parametrize("name", ["v2", "both", "corpus-v1"])
def test_the_answers_are_pyroscopes_and_nothing_is_written(serve, seaweed, bucket, name):
    upload(bucket, contents(name))
    with Proxy(seaweed) as proxy:
        server = reader(serve, bucket.url, env=proxy.env)
        check_answers(server, name)
        server.stop()
        assert {request.split()[0] for request in proxy.requests} == {"GET"}


def test_a_query_starts_over_when_its_block_vanishes(serve, seaweed, bucket):
    files = contents("v1")
    marked = tuple(key[: -len(MARK)] for key in files if key.endswith(f"/{MARK}"))
    sources = {key: files[key] for key in files if key.startswith(marked) and MARK not in key}
    upload(bucket, sources)
    with Proxy(seaweed) as proxy, ThreadPoolExecutor() as pool:
        server = reader(serve, bucket.url, env=proxy.env)
        with Hold(proxy, r"GET .*\.(tsdb|parquet)", len(sources)) as hold:
            answer = pool.submit(service_stacks, server)
            hold.wait()
            upload(bucket, {key: files[key] for key in files if not key.startswith(marked)})
            at_once(bucket.remove, list(sources))
        assert answer.result() == cpu_stacks(pushes_of("v1", "api"))
        assert 404 in [exchange.status for exchange in proxy.seen(r"\.(tsdb|parquet)")]


def test_new_segments_show_and_one_without_a_trailer_is_an_error(serve, seaweed, bucket):
    segments = of_v2(lambda found: found.level == 0 and found.end_ms < time_of(3))
    (first, second, third), pushes = sorted(segments), pushes_of("v2", "api")
    bucket.write(first, segments[first])
    server = reader(serve, bucket.url, env=seaweed.env)
    assert service_stacks(server) == cpu_stacks(pushes[:1])
    bucket.write(second, segments[second])
    wait_for(lambda: service_stacks(server) == cpu_stacks(pushes[:2]), "the second segment")

    bucket.write(third, segments[third][:-100])
    everything = {"start": 1, "end": 1 << 42}
    with pytest.raises(RpcError) as failure:
        wait_for(lambda: not server.tenant("team-a").stacks(**everything), "an error")
    assert failure.value.code == "data_loss" and third.split("/")[3] in failure.value.message


def test_peers_share_a_query_over_it_and_a_store(serve, seaweed, bucket):
    upload(bucket, contents("v1"))
    store, ordinary = Bucket(serve, seaweed), serve(*KEEP_ALL)
    writer = store.serve(*KEEP_ALL)
    send(writer, PUSHES["v1"][:9] + PUSHES["both"][:27])
    writer.stop()
    send(ordinary, PUSHES["v1"] + PUSHES["both"][:27])

    addresses = [new_address() for _ in range(3)]
    flags = [*store.flags, "--role", "querier", "--peers", ",".join(addresses)]
    flags += ["--fanout-samples", 1, "--peer-timeout", "1m"]
    pods = [reader(serve, bucket.url, *flags, "--grpc", at, env=seaweed.env) for at in addresses]
    assert_same_answers(pods[0], ordinary)
    assert pods[0].metric(SHARES) == pods[0].metric(SHARES, outcome="answered") > 0, pods[0].log
