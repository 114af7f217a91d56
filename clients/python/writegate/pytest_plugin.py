"""The `gate` fixture. Each test of a gated run is in a scope of its own, whether it takes the fixture or not."""

import hashlib
import os
import re
from collections.abc import Generator
from pathlib import Path

import pytest

from .testing import TestGate
from .worker import Worker
from .writes import describe

IS_GATED = pytest.StashKey[bool]()
WORKER = pytest.StashKey[Worker]()
GATE = pytest.StashKey[TestGate]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("writegate")
    group.addoption("--writegate", action="store_true", help="gate the run, even if no test takes `gate`")
    group.addoption(
        "--writegate-update-snapshots", action="store_true", help="rewrite the snapshots of writes"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "writegate(simulate=False): gate the run, with options for this test")
    config.stash[IS_GATED] = bool(config.getoption("writegate") or os.environ.get("WRITEGATE_SESSION"))
    others = set(config.getoption("--browser", None) or []) & {"firefox", "webkit"}
    if config.stash[IS_GATED] and others:
        raise pytest.UsageError(f"writegate can't gate {min(others)}. Run the suite with --browser=chromium")


def pytest_itemcollected(item: pytest.Item) -> None:
    """A test that is deselected counts too, so that `-k` never takes the gate away from the others."""
    info = getattr(item, "_fixtureinfo", None)
    fixtures = info.name2fixturedefs.get("gate", []) if info else []
    if item.get_closest_marker("writegate") or any(it.func.__module__ == __name__ for it in fixtures):
        item.config.stash[IS_GATED] = True


@pytest.fixture
def gate(request: pytest.FixtureRequest) -> TestGate:
    """The writes of this test."""
    if GATE not in request.node.stash:
        raise pytest.UsageError("`gate` was asked for after the run began without one. Add --writegate")
    found: TestGate = request.node.stash[GATE]
    return found


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """This comes before any fixture, and so before Playwright starts its driver."""
    config = item.config
    if config.stash[IS_GATED]:
        if WORKER not in config.stash:
            config.stash[WORKER] = Worker()
            config.add_cleanup(config.stash[WORKER].stop)
        worker, marker = config.stash[WORKER], item.get_closest_marker("writegate")
        scope = worker.begin_scope(item.nodeid, **(marker.kwargs if marker else {}))
        updates = config.getoption("writegate_update_snapshots")
        item.stash[GATE] = TestGate(worker.session, scope, snapshot_file(item), updates)
    yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    found = item.stash.get(GATE, None)
    try:
        yield
        if found:
            found._assert_aware()
    finally:
        if found and (writes := found._collect(settle=False)):
            item.add_report_section("call", "writes", describe(writes))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    try:
        yield
    finally:
        if GATE in item.stash:
            item.config.stash[WORKER].begin_scope()
            if writes := item.stash[GATE]._collect(settle=False):
                item.user_properties.append(("writes", describe(writes)))


def snapshot_file(item: pytest.Item) -> Path:
    """With no ending. A name that is not fit for a file gets a digest, so that no two tests share one."""
    name = item.nodeid.partition("::")[2]
    plain = re.sub(r"[^\w.\[\]-]+", "-", name, flags=re.ASCII)[:100]
    if plain != name:
        plain += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
    return item.path.parent / "__writes__" / item.path.stem / plain
