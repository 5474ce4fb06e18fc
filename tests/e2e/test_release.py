"""The tarball of `make release`, in a root folder whose only libc is conda-forge's glibc 2.28."""

import fcntl
import os
import re
import shutil
import signal
import tarfile
from pathlib import Path

import pytest

import debuginfod_server
import harness
import pyroscope
from agent_harness import java_process, wait_until
from harness import BUILD, WORKLOADS, Stacks, run
from recorder import KNOWN_CALLS
from test_packaging import VERSION, make

OLD_GLIBC = BUILD / "old-glibc"
NAME = f"asprof-sys-{VERSION}-linux-{os.uname().machine}"
PROGRAM = "/release/bin/asprof-sys"
# The system's own JDK needs the system's glibc.
JAVA = ["/jdk/lib/jvm/bin/java", "-XX:+UseSerialGC", "-cp", "/workloads"]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    # Each worker of pytest makes it, in the same place.
    with open(BUILD / "release.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        make("release")
        with tarfile.open(BUILD / f"{NAME}.tar.gz") as archive:
            archive.extractall(folder)
    return folder / NAME


@pytest.fixture
def on_old_host(root, release, monkeypatch):
    """Gives the command line that runs a command there. The current folder is its root."""
    sysroot = next(OLD_GLIBC.glob("*/sysroot"), None)
    if not sysroot:
        harness.cannot_run("no old glibc; run 'make old-glibc'")
    if not (harness.JDKS / "21/lib/jvm").exists():
        harness.cannot_run("no JDK 21 from conda-forge; run 'make jdks'")
    mounts = {"lib64": sysroot / "lib64", "usr/lib64": OLD_GLIBC / "lib", "release": release,
              "jdk": harness.JDKS / "21", "workloads": WORKLOADS,
              "proc": "/proc", "sys": "/sys", "dev": "/dev"}
    for folder in *mounts, "tmp", "var/cache":
        Path(folder).mkdir(parents=True)
    script = "".join(f"mount --rbind '{source}' {folder} && " for folder, source in mounts.items())
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda *command: ["unshare", "--mount", "sh", "-c", f'{script} exec chroot . "$@"', "-",
                             *command]


def has_frames(*patterns):
    report = harness.asprof("report", "-o", "collapsed", "-e", "cpu", status=None).stdout
    return Stacks.parse(report).holding(*patterns).total() >= 50


def record_until(start, command, *patterns):
    collector = start(command, ready=None)
    wait_until(lambda: not collector.alive() or has_frames(*patterns), f"{patterns} are sampled")
    assert collector.alive(), collector.kill()
    assert re.search(r"/libc-2\.28\.so$", Path(f"/proc/{collector.pid}/maps").read_text(), re.M)
    return collector


def finish(collector):
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0, collector.output


def test_it_attaches_its_agent_pushes_and_reports(on_old_host, start):
    jvm = start(on_old_host(*JAVA, "Split", 300))
    with pyroscope.Server() as server:
        collector = record_until(start, on_old_host(
            PROGRAM, "record", "-p", jvm.pid, "-i", "1ms", "--wall", "20ms", "--java", "agent",
            "--push", server.listen().url, "-f", "asprof.data"), "Split.heavy")
        wait_until(lambda: harness.info()["java_stacks"]["agreed"] > 0, "the agent has answered")
        finish(collector)
        assert any(push.service == "Split" for push in server.pushes), collector.output
    assert java_process()["java"] == "agent"

    def report(event):
        command = on_old_host(PROGRAM, "report", "-o", "collapsed", "-e", event)
        return Stacks.parse(run(command).stdout)
    assert report("cpu") == harness.collapsed("-e", "cpu")
    assert report("cpu").share("Split.main", "Split.(heavy|light)") > 0.5
    # These names come from the parser's child.
    assert report("wall").holding("start_thread", "VMThread::run")


def test_it_starts_a_jvm_with_the_launch_library(on_old_host):
    run(on_old_host(PROGRAM, "record", "-i", "1ms", "--java", "agent", "--no-walker", "--",
                    *JAVA, "-XX:+DisableAttachMechanism", "Split", 1))
    assert java_process()["java"] == "agent"
    assert harness.collapsed().holding("Split.main", "Split.heavy")


def test_it_asks_debuginfod_and_names_a_signal(on_old_host, start, monkeypatch):
    server = debuginfod_server.Server()
    try:
        monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", "/tmp/cache")
        server.files[debuginfod_server.build_id_of(KNOWN_CALLS)] = KNOWN_CALLS
        run(["strip", "-o", "stripped", KNOWN_CALLS])
        target = start([Path("stripped").resolve(), "spin", 300])
        command = on_old_host(PROGRAM, "record", "-p", target.pid, "-i", "1ms")
        collector = record_until(start, command, "main", "inner_spin")
        target.popen.send_signal(signal.SIGUSR2)
        assert collector.wait() == 0 and "was killed by SIGUSR2" in collector.output
    finally:
        server.close()


def test_it_holds_the_licences_and_no_settings_that_would_replace_edited_ones(release):
    docs = release / "share/doc/asprof-sys"
    assert "libbpf (= " in (docs / "library-versions").read_text()
    assert (docs / "libraries/libelf").exists() and (docs / "LICENSE").exists()
    assert sorted(path.name for path in release.iterdir()) == ["bin", "lib", "share"]


def test_a_program_that_needs_a_newer_glibc_is_not_packed(release):
    shutil.copytree(release, "tree")
    shutil.copy(KNOWN_CALLS, "tree/bin/asprof-sys")
    result = run([harness.ROOT / "packaging/release/make_tarball.sh", "2.28", "tree", "new.tar.gz"],
                 status=1)
    assert "__libc_start_main@GLIBC_2.34" in result.stderr and not Path("new.tar.gz").exists()


def test_without_close_range_the_parser_still_inherits_no_descriptor(root, strace):
    """Such hosts often have a kernel from before 5.9."""
    with open(os.devnull) as null:
        fd = fcntl.fcntl(null, fcntl.F_DUPFD, 700)
    try:
        run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=close,close_range",
             "-e", "inject=close_range:error=ENOSYS", BUILD / "asprof-sys", "record",
             "--sampler", "perf", "--", KNOWN_CALLS, "spin", 0.1], pass_fds=[fd])
    finally:
        os.close(fd)
    calls = Path("calls.log").read_text()
    parser = re.search(r"^(\d+) +close_range\(", calls, re.MULTILINE)[1]
    assert re.search(rf"^{parser} +close\({fd}\b", calls, re.MULTILINE)
