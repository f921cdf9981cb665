"""Small requests that stand for huge ones, as many parts of them refer to one large part.

Each would keep a thread busy for minutes or hours, as it is pushed or whenever it is queried.
"""

import json

import pytest

import jfr_writer
import otlp_writer
from harness import RpcError
from harness.wire import field, message, varint
from uploads import ingest

MIB = 1 << 20
LONG = 4  # the index of the string that `pprof` is given
SOME, MANY = 1000, 200_000


@pytest.fixture(scope="module")
def server(module_serve):
    return module_serve("--max-profile-size=16MiB")


def location(number, *lines, mapping=0):
    return field(4, message(number, mapping, number) + b"".join(field(4, line) for line in lines))


def pprof(*records, long="x" * 4 * MIB, samples=None):
    """With one sample type, function 1 and location 1, and unless `samples` one sample."""
    own = [field(1, message(1, 2)), field(5, message(1, 3)), location(1, message(1))]
    strings = [field(6, text) for text in ("", "cpu", "nanoseconds", "main", long)]
    return b"".join([*own, samples or field(2, message(1, 1)), *records, *strings])


def many_types():
    return pprof(
        field(1, message(LONG, 2)) * MANY, samples=field(2, message(1, b"\1" * (MANY + 1)))
    )


def many_types_with_one_period_type():
    types = field(1, message(1, 2)) * MANY + field(11, message(LONG, 2))
    return pprof(types, samples=field(2, message(1, b"\1" * (MANY + 1))))


def many_mappings():
    return pprof(*(field(3, message(i + 1, 0, 0, 0, 0, LONG)) for i in range(SOME)))


def sampled_once(ids):
    return b"".join(field(2, message(i, 1)) for i in ids)


def many_functions():
    ids = range(2, SOME)
    functions = (field(5, message(i, LONG, 0, 0, i)) + location(i, message(i)) for i in ids)
    return pprof(*functions, samples=sampled_once(ids))


def many_addresses():
    ids = range(2, SOME)
    mapping = field(3, message(1, 0, 0, 0, LONG))
    locations = (location(i, mapping=1) for i in ids)
    return pprof(mapping, *locations, long="x" * 4 * MIB + "/a", samples=sampled_once(ids))


def one_label_many_times():
    return pprof(
        long="x" * 16000, samples=field(2, message(1, 1) + field(3, message(LONG, 3)) * 10 * MANY)
    )


def many_samples_of_one_stack():
    request = otlp_writer.Request()
    sample = request.sample(";".join(["f"] * 8000), values=[1])
    return json.dumps(request.add([sample] * MANY).message).encode()


def many_times():
    nodes = [{"id": 1, "callFrame": {"functionName": "main"}}]
    return json.dumps({"nodes": nodes, "samples": [1] * MANY, "timeDeltas": [1000] * MANY})


def many_series():
    values = [field(6, str(i)) for i in range(MANY)]
    samples = (field(2, message(1, 1, message(3, LONG + 1 + i))) for i in range(MANY))
    return pprof(long="x", samples=b"".join(samples)) + b"".join(values)


LONG_LABEL = "{main=" + "v" * 15000 + ",b=" + "w" * 15000 + "}"


@pytest.mark.parametrize(
    ("body", "labels"),
    [
        (many_mappings, "{service_repository=r}"),
        (many_functions, ""),
        (many_addresses, ""),
        (one_label_many_times, ""),
        (many_samples_of_one_stack, ""),
        (many_times, LONG_LABEL),
        (many_series, LONG_LABEL),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_what_is_shared_counts_each_time(server, body, labels):
    text = ingest(server, body(), "app" + labels, format="auto", status=400).text
    assert "spelled out" in text
    assert f"the {16 * MIB} bytes that --max-profile-size allows" in text


def test_the_profiles_of_a_request_count_together(server):
    request = otlp_writer.Request()
    samples = [request.sample(";".join(["f"] * 8000), values=[1])] * 2000
    request.add(samples)
    ingest(server, json.dumps(request.message), format="auto")
    for _ in range(9):
        request.add(samples)
    reply = ingest(server, json.dumps(request.message), format="auto", status=400)
    assert "spelled out" in reply.text


@pytest.mark.parametrize("body", [many_types, many_types_with_one_period_type])
def test_many_sample_types_cannot_share_a_long_name(server, body):
    reply = ingest(server, body(), format="auto", status=422)
    assert f"{MANY + 1} sample types" in reply.text


def test_inlined_calls_are_frames(serve):
    server = serve("--max-frames=6")

    def inlined(calls):
        stack = field(2, message(varint(2) * 2, 1))
        return pprof(location(2, *[message(1)] * calls), field(11, message(1, 2)), samples=stack)

    with pytest.raises(RpcError, match="8 frames, more than the 6 that --max-frames"):
        server.push(inlined(4))
    server.push(inlined(3))
    assert server.stacks() == {";".join(["main"] * 6): 1}


def test_the_id_of_a_jfr_class_is_short(server):
    """Each field of that class would read it again."""

    class Padded(int):
        def __str__(self):
            return f"{self:040d}"

    chunk = jfr_writer.Chunk()
    chunk.ids["long"] = Padded(chunk.ids["long"])
    assert "JFR chunk 1" in ingest(server, chunk.build(), format="jfr", status=422).text


def test_a_long_name_of_many_directories_is_drawn(server):
    server.push({"a/" * 2 * MIB: 1}, "slashes")
    answer = server.select(
        "SelectMergeStacktraces", '{service_name="slashes"}', format="PROFILE_FORMAT_DOT"
    )
    assert "a/a/a/" in answer["dot"]
