"""Fixtures and options of the end-to-end tests. The helpers are in harness/."""

import contextlib
import functools
import gc
import re
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import pytest

pytest.register_assert_rewrite(
    "harness", "mixed_run", "places", "pyroscope_support", "store_support"
)

from bucket_support import Driver  # noqa: E402
from harness import ROOT, Client, Server, need_shared, wait_for  # noqa: E402
from places import Bucket, Directory, Place  # noqa: E402
from s3_support import Proxy, Seaweed, Store  # noqa: E402
from store_support import Ledger  # noqa: E402
from stores import STORES  # noqa: E402

Serve = Callable[..., Server]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sdks", action="store_true", help="also build and run the real SDKs")
    parser.addoption("--kubernetes", action="store_true", help="also start a real API server")
    parser.addoption("--collector", action="store_true", help="also build and run a real collector")
    parser.addoption("--stores", action="store_true", help="take every object store in turn")
    parser.addoption("--brief", action="store_true", help="leave out what adds little to a rerun")
    parser.addoption("--rest", action="store_true", help="only what --brief leaves out")
    parser.addoption("--keep", action="append", metavar="FILE", help="all of FILE, with --rest")
    parser.addoption("--peer", metavar="URL", help="also compare with the Pyroscope at URL")


def pytest_configure() -> None:
    # A shell's background job ignores SIGINT, and so would the programs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Tests build large data with no cycles, which Python would search after every 700 objects.
    gc.set_threshold(100_000)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test that takes `object_store` runs on SeaweedFS, or as its `stores` mark says."""
    if "object_store" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("stores")
    names = list(mark.args) if mark else ["seaweed"]
    if metafunc.config.getoption("stores") and not (mark and mark.kwargs.get("only")):
        names = ["seaweed", *STORES]
    slow = mark.kwargs.get("outside", []) if mark else []
    cases = [pytest.param(n, marks=[pytest.mark.outside] if n in slow else []) for n in names]
    metafunc.parametrize("object_store", cases, indirect=True, scope="module")


def _place_of(item: pytest.Item) -> object:
    return item.callspec.params.get("place") if hasattr(item, "callspec") else None


def _briefly(items: list[pytest.Item]) -> list[pytest.Item]:
    """Without the tests of other programs, those of bulk, and the S3 twins of a directory's."""
    twinned = {item.nodeid.partition("[")[0] for item in items if _place_of(item) == "directory"}
    return [
        item
        for item in items
        if not item.get_closest_marker("outside")
        and not item.get_closest_marker("bulk")
        and not (_place_of(item) == "s3" and item.nodeid.partition("[")[0] in twinned)
    ]


def _is_weaker_under_sanitizers(item: pytest.Item) -> bool:
    return hasattr(getattr(item, "module", None), "SANITIZED")


def _the_rest(items: list[pytest.Item], kept_files: set[Path]) -> list[pytest.Item]:
    """What a brief run under ASan, without those files and the SDKs, has not done in full."""
    done = set(_briefly(items))
    return [
        item
        for item in items
        if item not in done
        or item.path in kept_files
        or item.get_closest_marker("sdks")
        or _is_weaker_under_sanitizers(item)
    ]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("rest"):
        items[:] = _the_rest(items, {ROOT / path for path in config.getoption("keep") or []})
    if config.getoption("brief"):
        items[:] = _briefly(items)
    for item in items:
        for option in "sdks", "kubernetes", "collector":
            if item.get_closest_marker(option) and not config.getoption(option):
                item.add_marker(pytest.mark.skip(reason=f"runs only with --{option}"))


def _servers(directories: pytest.TempPathFactory) -> Iterator[Serve]:
    with contextlib.ExitStack() as running:

        def start(*args: object, **options: Any) -> Server:
            server = Server(directories.mktemp("server"), *args, **options)
            running.callback(server.stop)
            return server.start()

        yield start


@pytest.fixture
def serve(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Serve]:
    """serve(*arguments, env=, prefix=) starts a server, which must exit cleanly after the test."""
    yield from _servers(tmp_path_factory)


@pytest.fixture(scope="module")
def module_serve(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Serve]:
    """The same, for a server that the tests of one file share."""
    yield from _servers(tmp_path_factory)


@pytest.fixture
def server(serve: Serve) -> Server:
    """An empty server with the default settings."""
    return serve()


@pytest.fixture(scope="module")
def shared(module_serve: Serve) -> Server:
    """A server with the default settings that the tests of one file share."""
    return module_serve()


@pytest.fixture
def app(request: pytest.FixtureRequest) -> str:
    """A service name that no other test of the file has."""
    return re.sub(r"\W", "_", request.node.name)


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Seaweed]:
    """It takes 15 seconds to start, so the files that a worker runs share one."""
    server = Seaweed(tmp_path_factory.mktemp("seaweed"), frugal=True)
    try:
        wait_for(server.is_ready, "SeaweedFS", timeout=120)
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def start_store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[str], Store]]:
    """Gives one of STORES by its name. The files that a worker runs share each."""
    with contextlib.ExitStack() as running:

        @functools.cache
        def start(name: str) -> Store:
            server = STORES[name](tmp_path_factory.mktemp(name))
            running.callback(server.stop)
            wait_for(server.is_ready, name, timeout=120)
            return server

        yield start


@pytest.fixture(scope="module")
def object_store(request: pytest.FixtureRequest, start_store: Callable[[str], Store]) -> Store:
    if request.param == "seaweed":
        return cast(Store, request.getfixturevalue("seaweed"))
    return start_store(request.param)


@pytest.fixture
def proxy(object_store: Store) -> Iterator[Proxy]:
    with Proxy(object_store) as running:
        yield running


@pytest.fixture
def connect(proxy: Proxy) -> Iterator[Callable[..., Driver]]:
    with contextlib.ExitStack() as drivers:

        def start(*flags: str, url: str = "", timeout_ms: int = 20_000, **env: str) -> Driver:
            url = url or proxy.store.new_bucket()
            driver = Driver(url, {**proxy.env, **env}, timeout_ms, *flags)
            drivers.callback(driver.close)
            return driver

        yield start


@pytest.fixture
def bucket(connect: Callable[..., Driver], proxy: Proxy) -> Driver:
    """Worked one call at a time, through the proxy."""
    driver = connect()
    assert driver.opened == "ok"
    proxy.requests.clear()
    return driver


@pytest.fixture(params=["directory", "s3"])
def place(request: pytest.FixtureRequest, serve: Serve, tmp_path: Path) -> Place:
    """Runs the test over a store in a directory, and over one on S3."""
    if request.param == "s3":
        return Bucket(serve, request.getfixturevalue("seaweed"))
    return Directory(serve, tmp_path / "data")


@pytest.fixture
def ledger() -> Ledger:
    return Ledger()


@pytest.fixture(scope="session")
def corpus() -> Path:
    """Other people's profiles, with the expected answers."""
    return need_shared("corpus")


@pytest.fixture(scope="session")
def peer(pytestconfig: pytest.Config) -> Client:
    """A real Pyroscope."""
    url = pytestconfig.getoption("peer")
    if not url:
        pytest.skip("runs only with --peer URL")
    return Client(url)
