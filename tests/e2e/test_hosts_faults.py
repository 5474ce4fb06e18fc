"""Overflows, kills, full disks, misbehaving targets, and the sampler that stands in for BPF."""

import ctypes
import os
import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import (assert_unharmed, in_session, is_serving, java_process, maps, use_cpu,
                           wait_until)
from harness import asprof, collapsed, info
from namespace import both_samplers, words
from recorder import AS_NOBODY, KNOWN_CALLS, agent_recording, now, recording

pytest_plugins = ["namespace"]

SYS_BPF = 321
GET_FD_BY_ID = {"prog_id": 13, "map_id": 14, "link_id": 30}


def bpf_objects(pid):
    """The kinds and ids of the BPF objects that the process holds."""
    texts = procfs.read_each(f"/proc/{pid}/fdinfo", Path.read_text).values()
    return set(re.findall(r"^(prog_id|map_id|link_id):\s+(\d+)", "".join(texts), re.M))


def bpf_object_exists(kind, number):
    request = struct.pack("III", int(number), 0, 0)
    fd = ctypes.CDLL(None).syscall(SYS_BPF, GET_FD_BY_ID[kind], request, len(request))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def shared_memory_of(pid):
    span = re.search(r"^(\S+) .*/memfd:asprof-shared", maps(pid), re.MULTILINE)[1]
    return Path(f"/proc/{pid}/map_files/{span}")


def paused(process):
    process.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


@both_samplers
@pytest.mark.parametrize("stops_at_once", [False, True], ids=["goes on", "stops at once"])
def test_lost_carries_the_weight_of_a_ring_that_overflowed(root, start, sampler, stops_at_once,
                                                           on_cpu):
    target = start([KNOWN_CALLS, "spin", 600])
    paused(target)
    before = target.cpu_seconds()
    with recording(target, "--sampler", sampler, "-i", "100us") as collector:
        paused(collector)
        target.popen.send_signal(signal.SIGCONT)
        use_cpu(target, 1.5)
        if not stops_at_once:
            collector.popen.send_signal(signal.SIGCONT)
            use_cpu(target, 0.2)
        paused(target)
        collector.popen.send_signal(signal.SIGCONT)

    stacks = collapsed()
    assert stacks.holding(r"\[lost\]").total() == info()["lost"] > 1000
    assert "Lost samples" in collector.output
    assert stacks.total() * 100e-6 == on_cpu(target.cpu_seconds() - before, rel=0.1)


@pytest.mark.parametrize("options", [("-e", "cpu,wall,lock,exceptions"), ("--sampler", "perf")],
                         ids=["bpf", "perf"])
def test_a_killed_collector_leaves_its_samples_and_nothing_else(root, start, any_jdk, options):
    jvm = start(any_jdk.java("Split", 600))
    collector = start([harness.ASPROF, "record", "-p", jvm.pid, "--java", "agent", *options],
                      ready=None)
    wait_until(lambda: is_serving(jvm.pid), "the agent serves")
    time.sleep(1)
    late = now()
    use_cpu(jvm, 0.1)
    time.sleep(2)
    held = bpf_objects(collector.pid)
    assert bool(held) == ("perf" not in options)
    assert all(bpf_object_exists(*each) for each in held)
    collector.popen.kill()

    wait_until(lambda: not any(bpf_object_exists(*each) for each in held), "the kernel is clean")
    wait_until(lambda: not in_session(jvm.pid), "the agent has let go")
    assert collapsed("--from", late).holding("Split.main").total() > 0
    assert "killed" in asprof("report").stderr
    assert os.listdir() == ["asprof.data"]
    use_cpu(jvm, 0.1)
    assert_unharmed(jvm)


def test_a_full_disk_ends_the_recording_and_leaves_it_readable(host):
    pid = host.start(words("exec", KNOWN_CALLS, "spin", 600))
    host.run("mkdir small; mount -t tmpfs -o size=16k none small")
    output = host.run(f"asprof-sys record -p {pid} -i 100us -d 80 -f small/a.data", status=1)
    assert re.search(r"small/a.data.*(full|[Nn]o space).*can be read", output)
    host.run(f"cp small/a.data .; kill -0 {pid}")
    assert collapsed("a.data").holding("main", "inner_spin").total() > 1000


@both_samplers
def test_a_killed_target_keeps_all_its_samples(root, start, any_jdk, sampler, on_cpu):
    jvm = start(any_jdk.java("Split", 600))
    paused(jvm)
    before = jvm.cpu_seconds()
    collector = start([harness.ASPROF, "record", "-p", jvm.pid, "--sampler", sampler, "-i", "2ms"],
                      ready=None)
    wait_until(Path("asprof.data").exists, "the recording has begun")
    jvm.popen.send_signal(signal.SIGCONT)
    use_cpu(jvm, 1)
    jvm.popen.send_signal(signal.SIGKILL)
    assert collector.wait() == 0, collector.output

    assert collapsed().total() * 2e-3 == on_cpu(jvm.cpu_seconds() - before, rel=0.1)
    with_java = collapsed().holding(r"Split\..*|\[generated code\]")
    whole = with_java.where(lambda stack: not stack[0].startswith("[incomplete"))
    assert whole.share("Split.main") == 1
    assert whole.total() > 0.7 * with_java.total()


def test_shared_memory_cannot_be_cut_and_scribbling_only_costs_the_agent(root, start, any_jdk):
    jvm = start(any_jdk.java("Split", 600))
    noise = random.Random(1)
    with agent_recording(jvm, "-i", "1ms"):
        with shared_memory_of(jvm.pid).open("r+b", buffering=0) as memory:
            with pytest.raises(PermissionError):
                memory.truncate(4096)
            for _ in range(5):
                os.pwrite(memory.fileno(), noise.randbytes(os.fstat(memory.fileno()).st_size), 0)
                use_cpu(jvm, 0.05)
        after = now()
        use_cpu(jvm, 0.3)
    assert collapsed("--from", after, "--thread", "main").share("Split.main") > 0.9
    assert "damaged the memory" in java_process()["reason"]
    assert_unharmed(jvm)


def test_other_users_can_read_neither_the_recording_nor_the_shared_memory(root, start, any_jdk):
    jvm = start(any_jdk.java("Split", 600))
    umask = os.umask(0)
    try:
        with agent_recording(jvm):
            files = [fd for fd, file in procfs.open_files(jvm.pid).items()
                     if "memfd:asprof-" in file]
            said = harness.run([*AS_NOBODY, "cat", shared_memory_of(jvm.pid), *files], status=1,
                               env={**os.environ, "LC_ALL": "C"})
            assert not said.stdout and said.stderr.count("Permission denied") == 3
    finally:
        os.umask(umask)
    assert Path("asprof.data").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("link", ["asprof.data", "asprof.data.old"])
def test_a_users_link_cannot_make_root_write_elsewhere(users_folder, tmp_path, link):
    victim = tmp_path / "victim"
    victim.write_text("keep")
    os.symlink(victim, link)
    if link != "asprof.data":
        Path("asprof.data").touch()
    asprof("record", "--", "true", status=None,
           env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"})
    assert victim.read_text() == "keep"
    assert os.listdir(tmp_path) == ["victim"]


def test_both_samplers_give_the_same_profile(root, start, any_jdk):
    jvm = start(any_jdk.java("Split", 600))
    native = start([KNOWN_CALLS, "spin", 600])
    options = ("-p", native.pid, "--java", "outside", "-i", "500us")
    with recording(jvm, *options, "--sampler", "bpf", path="bpf.data"):
        with recording(jvm, *options, "--sampler", "perf", path="perf.data"):
            begin = now()
            use_cpu(jvm, 1.5)
            use_cpu(native, 0.2)
            end = now()

    for process in ("Split", "known_calls"):
        bpf, perf = (collapsed(path, "-p", process, "--from", begin, "--to", end)
                     for path in ("bpf.data", "perf.data"))
        lost = info("bpf.data")["lost"] + info("perf.data")["lost"]
        assert bpf.total() == pytest.approx(perf.total(), abs=0.05 * bpf.total() + lost)
        for stack in bpf.keys() | perf.keys():
            assert bpf[stack] / bpf.total() == pytest.approx(perf[stack] / perf.total(), abs=0.06)
        assert perf.share(".*heavy") == pytest.approx(0.75, abs=0.06)


@both_samplers
def test_the_fault_that_grows_a_stack_keeps_its_user_frame(root, sampler):
    asprof("record", "--sampler", sampler, "-i", "1ms", "--", harness.WORKLOADS / "fresh_stack")
    faults = collapsed().holding(r"handle_mm_fault_\[k\]")
    assert faults.share(r"_start|\[.*\]", "grow_stack") > 0.7


def test_plain_perf_events_own_up_to_missing_programs_shorter_than_the_interval(root):
    script = f"for n in $(seq 100); do {words(KNOWN_CALLS, 'spin', 0.01)}; done"
    record = ("record", "--sampler", "perf", "-i", "30ms", "--")
    assert "samples are missing" in asprof(*record, "sh", "-c", script).stderr
    assert "samples are missing" not in asprof(*record, KNOWN_CALLS, "spin", 1).stderr


def test_a_user_without_root_records_their_own_jvm_and_is_told_how(users_folder, any_jdk):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel forbids perf events to users; 'make test-vm' covers it")
    result = harness.run([*AS_NOBODY, "./asprof-sys", "record", "-i", "2ms", "--",
                          any_jdk.tool("java"), "Split", 2])
    assert "plain perf events instead of BPF: it needs root" in result.stderr
    assert collapsed().holding("Split.main", "Split.heavy").total() > 20


def test_root_without_the_right_to_use_bpf_falls_back_and_says_so(root):
    without = ["setpriv", "--bounding-set=-bpf,-sys_admin", harness.ASPROF]
    result = harness.run([*without, "record", "-i", "2ms", "--", KNOWN_CALLS, "spin", 0.3])
    assert "plain perf events instead of BPF" in result.stderr
    assert collapsed().share("main", "inner_spin") > 0.9
    assert re.search("^limited +BPF .*CAP_BPF", harness.run([*without, "check"]).stdout, re.M)
    assert "needs BPF" in harness.run([*without, "record", "-e", "stalls", "--", "true"], 1).stderr
