"""Fixtures for every end-to-end test. Each test runs in an empty folder of its own."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from selection import ALL_VERSIONS, pytest_addoption, pytest_collection_modifyitems  # noqa: F401


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def root():
    harness.need_root()


@pytest.fixture
def users_folder(root, monkeypatch):
    """A current folder of the user nobody, with the programs, which the checkout may hide."""
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(harness.ASPROF, f"{name}/asprof-sys")
        for workload in ("known_calls", "Split.class", "SmallStack.class", "libsmall_stack.so"):
            shutil.copy(harness.WORKLOADS / workload, name)
        os.chown(name, 65534, 65534)
        os.chmod(name, 0o755)
        monkeypatch.chdir(name)
        yield Path(name)


@pytest.fixture(params=ALL_VERSIONS, ids=lambda version: f"jdk{version}")
def jdk(request):
    """Runs the test once for each JDK."""
    return harness.find_jdk(request.param)


@pytest.fixture
def any_jdk():
    """One JDK, for a test of something that does not depend on the version."""
    return harness.find_jdk(harness.usual_jdk_version())


@pytest.fixture
def strace_lock(tmp_path_factory):
    """Keeps a test with `strace` from running beside one with `on_cpu`. Tracing preempts the other
    test's target so often that the kernel's account falls short: see "cpu" in
    docs/reference/events.md."""
    folder = tmp_path_factory.getbasetemp()
    shared_folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with open(shared_folder / "strace.lock", "w") as lock:
        yield lock


@pytest.fixture
def strace(strace_lock, monkeypatch):
    fcntl.flock(strace_lock, fcntl.LOCK_EX)
    # A sanitized build's leak check cannot run under a tracer.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    return harness.need_program("strace")


@pytest.fixture
def on_cpu(strace_lock):
    """Compares sampled seconds with the kernel's account. That leaves out the time which a
    hypervisor took from a running thread, while the sampling clock runs on."""
    def stolen_seconds():
        return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")

    fcntl.flock(strace_lock, fcntl.LOCK_SH)
    before = stolen_seconds()

    def approx(accounted, rel):
        half = (stolen_seconds() - before) / 2
        return pytest.approx(accounted + half, abs=rel * accounted + half)
    return approx


@pytest.fixture
def start():
    """Starts a program, waits for its line `ready`, and ends it after the test."""
    started = []

    def start_process(command, ready="ready", **options):
        started.append(harness.Process(command, **options))
        if ready:
            started[-1].expect(ready)
        return started[-1]

    yield start_process
    for process in started:
        process.kill()
