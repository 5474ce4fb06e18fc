"""Containers, cgroups, and processes that come and go."""

import os
import re
import uuid
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import wait_until
from harness import asprof, collapsed, info
from namespace import NESTED, Host, both_samplers, container_script, processes_named, words
from otlp import read_rows
from recorder import AS_NOBODY, KNOWN_CALLS

pytest_plugins = ["namespace"]

SPIN = ("_start", "main", "outer_(heavy|light)", "inner_spin")
SPLIT = ("Split.main", "Split.(heavy|light)")
CONTAINER_ID = "0123456789ab" + "c" * 52


def spin(seconds):
    return words(KNOWN_CALLS, "spin", seconds)


def start_container(host, jdk, setup, runner=()):
    """Returns the pid that the host has for a JVM that is pid 1 of its own namespaces."""
    script = container_script(jdk, setup, runner)
    return host.child_of(host.start(f"exec {NESTED} sh -ec {words(script)}"))


@pytest.fixture
def cgroup(root):
    """A new version 2 cgroup below our own: its folder, and its name as /proc shows it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None)
    if not top or not os.access(top, os.W_OK):
        harness.cannot_run("no writable cgroup2 file system is mounted")
    own = re.search("^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    name = f"{own.rstrip('/')}/asprof-test-{uuid.uuid4().hex[:8]}"
    folder = Path(top + name)
    folder.mkdir()
    yield folder, name
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "it is empty")
    for path, _, _ in os.walk(folder, topdown=False):
        os.rmdir(path)


def in_cgroup(folder, script):
    folder.mkdir(parents=True, exist_ok=True)
    return f"echo $BASHPID >{words(folder / 'cgroup.procs')}; exec {script}"


@pytest.mark.parametrize("sampler, java", [("bpf", "agent"), ("bpf", "outside"),
                                           ("perf", "outside")])
def test_jvms_that_are_each_pid_1_are_told_apart(host, any_jdk, sampler, java):
    new_tmp = "mount -t tmpfs none /tmp"
    pids = [start_container(host, any_jdk, new_tmp,
                            (*AS_NOBODY, "unshare", "--user", "--map-root-user")),
            start_container(host, harness.find_jdk(8),
                            f"{new_tmp} -o noexec; mkdir /tmp/jail; mount --rbind / /tmp/jail",
                            ("chroot", "/tmp/jail"))]
    with host.recording("--sampler", sampler, "--java", java, "-i", "2ms"):
        if java == "agent":
            for pid in pids:
                host.run(f"until grep -q asprof-shared /proc/{pid}/maps; do sleep 0.05; done")
        for pid in pids:
            host.use_cpu(pid, 0.3)

    jvms = {each["pid"]: each for each in processes_named("Split")}
    assert sorted(jvms) == pids
    assert jvms[pids[0]]["version"] != jvms[pids[1]]["version"]
    for pid in pids:
        assert jvms[pid]["java"] == java
        assert jvms[pid]["java_stacks"]["agent" if java == "agent" else "walker"] > 20
        assert collapsed("-p", pid, "--thread", "main").share(*SPLIT) > 0.9


@both_samplers
def test_a_program_that_only_its_container_sees_is_named_after_it_has_gone(host, sampler):
    script = (f"mount -t tmpfs none /mnt; cp {words(KNOWN_CALLS)} /mnt/hidden; "
              "exec chroot / /mnt/hidden spin 0.5")
    with host.recording("--sampler", sampler, "-i", "2ms"):
        host.run(f"{NESTED} sh -ec {words(script)}")
    assert collapsed("-p", "hidden").share(*SPIN) > 0.9


@both_samplers
def test_a_nested_collector_sees_its_own_namespace_with_its_own_pids(host, sampler):
    host.start(f"cp {words(KNOWN_CALLS)} outer; exec ./outer spin 600")
    inner = (f"{spin(600)} >/dev/null & echo $!; "
             f"{words(harness.ASPROF)} record --sampler {sampler} -i 2ms -d 1 2>/dev/null")
    pid = int(host.run(f"{NESTED} {NESTED} sh -c {words(inner)}"))
    assert [each["pid"] for each in processes_named("known_calls")] == [pid]
    assert not processes_named("outer")
    assert collapsed("-p", pid).share(*SPIN) > 0.8


@both_samplers
def test_a_collector_in_a_time_namespace_keeps_true_times(root, any_jdk, sampler):
    host = Host("--time", "--monotonic=86400", "--boottime=172800")
    try:
        pid = host.start(f"exec unshare --time --monotonic=500 --fork --kill-child "
                         f"{words(*any_jdk.java('Split', 600))}")
        pid = host.child_of(pid)
        with host.recording("-p", pid, "--sampler", sampler, "--java", "agent", "-i", "2ms"):
            if sampler == "bpf":
                host.run(f"until grep -q asprof-shared /proc/{pid}/maps; do sleep 0.05; done")
            host.use_cpu(pid, 0.5)
    finally:
        host.close()
    stacks = collapsed("--thread", "main")
    assert stacks.share(*SPLIT) > 0.9
    assert collapsed("--thread", "main", "--from", "0s", "--to", "60s") == stacks
    assert sampler == "perf" or info()["java_stacks"]["agent"] > 50


def test_a_proc_of_another_namespace_is_refused(root):
    for command in ("record", "list"):
        result = harness.run(["unshare", "--pid", "--fork", harness.ASPROF, command], status=1)
        assert "/proc is missing or belongs to another PID namespace" in result.stderr


@both_samplers
@pytest.mark.threaded
def test_a_stream_of_short_programs_is_named_and_adds_up(host, sampler):
    with host.recording("--sampler", sampler, "-i", "1ms"):
        host.run(f"for n in $(seq 50); do {spin(0.02)}; done")
    assert len({each["pid"] for each in processes_named("known_calls")}) == 50
    stacks = collapsed("-p", "known_calls")
    assert stacks.total() + info()["lost"] > 900
    assert stacks.holding("inner_spin") == stacks.holding(*SPIN)
    assert stacks.share(*SPIN) > 0.7
    assert not stacks.holding(r"known_calls\+0x.*")


@both_samplers
@pytest.mark.quick
def test_short_lived_jvms_keep_their_names_and_stacks(host, any_jdk, sampler):
    with host.recording("--sampler", sampler, "-i", "2ms"):
        host.run(f"for n in 1 2 3 4; do {words(*any_jdk.java('Split', 0.3))}; done")
    jvms = processes_named("Split")
    assert [each["java"] for each in jvms] == ["outside"] * 4
    for jvm in jvms:
        stacks = collapsed("-p", jvm["pid"])
        assert stacks.holding(*SPLIT).total() > 0
        for stack in stacks.holding(r"Split\..*"):
            assert stack[0].startswith("[incomplete") or "Split.main" in stack or "<" in str(stack)


@both_samplers
@pytest.mark.quick
def test_each_program_of_an_exec_has_its_own_name_and_stacks(host, sampler):
    script = f"n=0; while [ $n -lt 50000 ]; do n=$((n+1)); done; exec {spin(0.3)}"
    with host.recording("--sampler", sampler, "-i", "2ms"):
        host.run(f"cp /bin/sh before; ./before -c {words(script)}")
    [before], [after] = processes_named("before"), processes_named("known_calls")
    assert before["pid"] == after["pid"]
    assert not collapsed("-p", "before").holding("inner_spin")
    assert collapsed("-p", "known_calls").share(*SPIN) > 0.9


@both_samplers
def test_a_reused_pid_is_another_process(host, sampler):
    with host.recording("--sampler", sampler, "-i", "2ms"):
        host.run(f"cp {words(KNOWN_CALLS)} first; strip -o second first")
        for name in ("first", "second", "first"):
            host.run(f"echo 4999 >/proc/sys/kernel/ns_last_pid; ./{name} spin 0.2")
    assert [each["pid"] for each in processes_named("first") + processes_named("second")] == [
        5000] * 3
    assert collapsed("-p", "first").share(*SPIN) > 0.9
    assert collapsed("-p", "second").share(r"second\+0x.*") > 0.9
    assert not collapsed("-p", "second").holding("inner_spin")


@both_samplers
def test_a_stranger_that_gets_a_targets_pid_is_not_recorded(host, sampler):
    keeper = host.start("echo ready; exec sleep 600")
    target = host.start(f"exec {spin(600)}")
    with host.recording("-p", f"{keeper},{target}", "--sampler", sampler, "-i", "2ms"):
        host.use_cpu(target, 0.1)
        host.run(f"cp {words(KNOWN_CALLS)} stranger; kill {target}; wait {target}", status=None)
        assert host.run(f"echo {target - 1} >/proc/sys/kernel/ns_last_pid; "
                        "./stranger spin 0.2 >/dev/null & wait $!; echo $!") == f"{target}\n"
    assert processes_named("known_calls")
    assert not processes_named("stranger")


@both_samplers
def test_a_cgroup_holds_those_below_it_and_later_ones_but_no_others(cgroup, host, sampler):
    folder, name = cgroup
    host.start(in_cgroup(folder / "other", spin(600)))
    early = host.start(in_cgroup(folder / "service", spin(600)))
    with host.recording("--cgroup", f"{name}/service", "--sampler", sampler, "-i", "2ms"):
        late = host.start(in_cgroup(folder / "service/below", spin(600)))
        host.use_cpu(late, 0.3)
    found = {each["pid"]: each["cgroup"] for each in processes_named("known_calls")}
    assert found == {early: f"{name}/service", late: f"{name}/service/below"}
    assert {each["pid"] for each in info()["processes"]} == {early, late}
    assert collapsed("-p", late).share(*SPIN) > 0.9


@pytest.mark.parametrize("controller, sampler", [("pids", "bpf"), ("memory", "perf")])
def test_a_cgroup_of_version_1_holds_its_own_and_no_others(host, controller, sampler):
    if limits.own_cgroup(controller)[1] != 1:
        pytest.skip(f"this kernel has the {controller} controller in version 2")
    with limits.cgroup(controller) as group:
        other, service = group.child(), group.child()
        below = service.child()
        host.start(in_cgroup(other.folder, spin(600)))
        early = host.start(in_cgroup(service.folder, spin(600)))
        name = re.search(f"[:,]{controller}[^:]*:(.*)", host.run(f"cat /proc/{early}/cgroup"))[1]
        with host.recording("--cgroup", name if controller == "pids" else service.folder,
                            "--sampler", sampler, "-i", "2ms"):
            late = host.start(in_cgroup(below.folder, spin(600)))
            wait_until(lambda: late in [each["pid"] for each in info()["processes"]], "it is seen")
            host.use_cpu(late, 0.2)
    assert {each["pid"] for each in info()["processes"]} == {early, late}
    assert collapsed("-p", late).share(*SPIN) > 0.9


def test_a_container_of_version_1_is_named_though_version_2_has_its_runtime(cgroup, host):
    if limits.own_cgroup("pids")[1] != 1:
        pytest.skip("this kernel has the pids controller in version 2")
    with limits.cgroup("pids") as group:
        container = group.folder / CONTAINER_ID
        container.mkdir()
        pid = host.start(f"echo $BASHPID >{words(container / 'cgroup.procs')}; " +
                         in_cgroup(cgroup[0] / "containerd.service", spin(600)))
        with host.recording("-p", pid, "-i", "2ms"):
            host.use_cpu(pid, 0.1)
        host.run(f"kill {pid}; wait {pid}", status=None)
        container.rmdir()
    [process] = info()["processes"]
    assert process["cgroup"].endswith(f"/{group.folder.name}/{CONTAINER_ID}")
    assert collapsed("--container", CONTAINER_ID) == collapsed()


def test_containers_and_cgroups_are_listed_kept_and_selectable(cgroup, host, any_jdk):
    folder, name = cgroup
    scope = f"docker-{CONTAINER_ID}.scope"
    jvm = host.start(in_cgroup(folder / scope, words(*any_jdk.java("Split", 600))))
    native = host.start(in_cgroup(folder / "batch.service/job", spin(600)))
    [_, row] = host.run("asprof-sys list --jvms").splitlines()
    pid, main, version, user, container, path = row.split()
    assert (int(pid), main, user) == (jvm, "Split", "root")
    assert (container, path) == (CONTAINER_ID[:12], f"{name}/{scope}")
    assert re.match(rf"(1\.)?{any_jdk.version}\b", version)
    with host.recording("-i", "2ms"):
        host.use_cpu(jvm, 0.1)
        host.use_cpu(native, 0.1)

    assert CONTAINER_ID[:12] in asprof("info").stdout
    for id_ in (CONTAINER_ID, CONTAINER_ID[:4]):
        assert collapsed("--container", id_) == collapsed("-p", "Split")
    for pattern in ("batch.service", f"{name}/batch.service", "*/job"):
        assert collapsed("--cgroup", pattern) == collapsed("-p", "known_calls")
    assert collapsed("--cgroup", name) == collapsed("-p", "Split,known_calls")
    assert collapsed("--cgroup", "/") == collapsed()
    for option in (("--cgroup", "batch"), ("--container", "123")):
        assert "leave no samples" in asprof("report", *option, status=1).stderr

    # pprof has only the short id.
    asprof("report", "-f", "copy.pb.gz")
    for source, id_ in (((), CONTAINER_ID), (("copy.pb.gz",), CONTAINER_ID[:12])):
        asprof("report", *source, "-p", "Split,known_calls", "-f", "out.otlp")
        assert {(row.resource["process.pid"], row.resource.get("container.id"))
                for row in read_rows(Path("out.otlp").read_bytes())} == {(jvm, id_), (native, None)}
