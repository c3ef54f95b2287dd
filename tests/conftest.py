"""Fixtures for every test. docs/testing.md is the guide."""

import os
import signal
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.lab import Lab, Scope, command, objects, programs
from tests.lab.proxy import Proxy
from tests.lab.terminal import Terminal

XDG_FOLDERS = ("CONFIG", "CACHE", "DATA", "STATE")
CLEARED_PREFIXES = ("KUBERNETES_", "KUBE_NODE_INSPECTOR_", "KUBECTL_")
CLEARED = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES")


def isolate(monkeypatch, home):
    for name in list(os.environ):
        if name.startswith(CLEARED_PREFIXES) or name.upper() in CLEARED:
            monkeypatch.delenv(name)
    monkeypatch.setenv("LAB_CACHE", str(programs.CACHE))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("KUBECONFIG", str(home / ".kube" / "config"))
    for folder in XDG_FOLDERS:
        monkeypatch.setenv(f"XDG_{folder}_HOME", str(home / folder.lower()))


def pytest_configure(config):
    """Isolate before collection too: libraries read KUBECONFIG on import, and wide fixtures run before `home`."""
    folder, monkeypatch = tempfile.TemporaryDirectory(prefix="kube-home-"), pytest.MonkeyPatch()
    isolate(monkeypatch, Path(folder.name))
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(monkeypatch.undo)
    command.compile_package()
    # A run in the background starts with SIGINT ignored, and the programs that tests interrupt would inherit that.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    objects.staleness = 900
    try:
        return (yield)
    finally:
        objects.staleness = 0


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"lab_programs", "terminal"} & set(item.fixturenames):
            item.add_marker(pytest.mark.lab)


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path_factory):
    """An empty home for each test, so that none can reach a real cluster or the user's files."""
    folder = tmp_path_factory.mktemp("home")
    isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def lab_programs():
    """The folder with kubectl and the servers."""
    try:
        return programs.control_plane()
    except programs.Unavailable as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def lab(lab_programs):
    """The shared cluster with controllers and stand-ins."""
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="session")
def api_lab(lab_programs):
    """The shared API server without controllers: objects stay as they were written."""
    with Lab(controllers=False) as lab:
        yield lab


@pytest.fixture
def make_lab(lab_programs):
    """Starts private labs. Takes Lab's options."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Lab(**options))


@pytest.fixture
def scope(lab):
    with closing(Scope(lab)) as scope:
        yield scope


@pytest.fixture
def api_scope(api_lab):
    with closing(Scope(api_lab)) as scope:
        yield scope


@pytest.fixture(scope="session")
def cli():
    """cli(*arguments, stdin=, env=, cwd=) runs the installed command, and returns the CompletedProcess."""
    return command.run


@pytest.fixture
def make_proxy():
    """make_proxy(lab, user=None, prefix="") starts a fault-injecting proxy in front of a lab."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Proxy(*arguments, **options))


@pytest.fixture
def terminal():
    """terminal(*arguments, size=, env=, cwd=) runs the installed command in a pseudo-terminal."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Terminal([command.COMMAND, *arguments], **options))
