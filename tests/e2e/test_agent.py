"""The agent as a library, its stacks and its JIT method map."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import (AGENT, agent_copies, assert_unharmed, catches, java_process, use_cpu,
                           wait_until)
from harness import ASPROF, asprof, collapsed, info, run
from recorder import agent_recording, recording


def test_the_library_needs_only_an_old_libc_and_exports_only_its_entry_points():
    listing = run([harness.need_program("readelf"), "-W", "--dynamic", "--dyn-syms", AGENT]).stdout
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", listing) == ["libc.so.6"]
    assert max(int(minor) for minor in re.findall(r"@GLIBC_2\.(\d+)", listing)) <= 17
    assert sorted(re.findall(r"(?:GLOBAL|WEAK) +\w+ +\d+ (\S+)", listing)) == [
        "Agent_OnAttach", "Agent_OnLoad"]


def test_the_preloaded_library_needs_nothing_of_a_program():
    listing = run([harness.need_program("readelf"), "-W", "--dynamic", "--dyn-syms",
                   harness.BUILD / "libasprof-launch.so"]).stdout
    assert "(NEEDED)" not in listing
    assert re.findall(r"GLOBAL +\w+ +\w+ (\S+)", listing) == ["JVM_FindClassFromBootLoader"]


def test_agentpath_is_dormant_until_a_collector_comes_and_needs_no_attach(root, start, jdk):
    jvm = start(jdk.java(f"-agentpath:{AGENT}", "-XX:+DisableAttachMechanism", "Split", 120))
    assert not catches(jvm.pid, signal.SIGURG)
    with agent_recording(jvm, "-i", "1ms"):
        use_cpu(jvm, 0.4)
    assert java_process()["java"] == "agent" and not java_process()["reason"]
    assert info()["java_stacks"]["agent"] > 100
    assert agent_copies(jvm.pid) == 1
    assert_unharmed(jvm)


def test_options_of_agentpath_get_a_warning_that_cannot_harm_the_jvm(start, any_jdk):
    command = any_jdk.java(f"-agentpath:{AGENT}=start,file=out.html", "AgentEvents")
    jvm = start(command, ready="asprof-sys: the agent takes no options")
    assert "return code: -6" in run([any_jdk.tool("jcmd"), jvm.pid, "JVMTI.agent_load", AGENT,
                                     "start"], status=None).stdout
    assert_unharmed(jvm)
    unread, closed = os.pipe()
    os.close(unread)
    with open(closed, "wb") as errors:
        ended = subprocess.run(command, input=b"", stdout=subprocess.PIPE, stderr=errors)
    assert (ended.returncode, ended.stdout) == (0, b"ready\n")


def test_the_agent_takes_no_number_of_a_closed_stream_and_bears_a_file_size_limit(start):
    java = harness.find_jdk(8).java(f"-agentpath:{AGENT}", "-XX:-UsePerfData", "Split", 120)
    jvm = start(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *java], ready=None)
    wait_until(lambda: agent_copies(jvm.pid), "the agent is loaded")
    assert not any(int(fd.name) < 3 and "asprof" in file
                   for fd, file in procfs.open_files(jvm.pid).items())
    assert_unharmed(start(["prlimit", "--fsize=100", *java]))


def test_class_churn_and_deoptimisation_at_5_khz_harm_nothing(root, start, jdk):
    jvm = start(jdk.java("-Xcheck:jni", "-XX:ReservedCodeCacheSize=8m", "AgentChurn", 0))
    events = "cpu,alloc,lock" if jdk.version > 8 else "cpu,lock"
    with agent_recording(jvm, "-i", "200us", "-e", events):
        use_cpu(jvm, 1.5)
        jvm.expect("round")
    assert info()["java_stacks"]["agent"] > 200
    # Each guest class calls only its own methods.
    for stack in collapsed():
        assert len(set(re.findall(r"AgentChurn\$([0-9a-f]{5})\.", ";".join(stack)))) <= 1, stack
    assert jvm.alive()
    output = jvm.kill().split("ready\n")[1]
    assert "in native method" not in output and "JNI local refs" not in output


def test_the_agent_alone_names_threads_and_the_code_of_short_lived_classes(root, start, any_jdk):
    jvm = start(any_jdk.java("AgentChurn", 0))
    with agent_recording(jvm, "-i", "500us", "--no-walker"):
        use_cpu(jvm, 1.5)
    stacks = collapsed("-t").holding(r"\[main tid=\d+\]")
    assert stacks.holding("AgentChurn.main", "AgentChurn.runHot").total() > 100
    assert stacks.holding("AgentChurn.main", r"AgentChurn\$.*applyAsLong").total() > 0
    assert stacks.holding("AgentChurn.main", "(itable|vtable) stub").total() > 0
    for stack in stacks:
        assert len(set(re.findall(r"AgentChurn\$([0-9a-f]{5})\.", ";".join(stack)))) <= 1, stack


def test_by_default_an_agent_that_is_there_is_used(root, start, jdk):
    jvm = start(jdk.java(f"-agentpath:{AGENT}", "Split", 120))
    with recording(jvm, "-i", "1ms"):
        wait_until(lambda: info()["java_stacks"]["agent"] > 50, "the agent has given stacks")
    assert jvm.kill() == "ready\n"


def test_a_default_recording_gives_the_agent_up_to_one_that_needs_it(root, start, any_jdk):
    jvm = start(any_jdk.java(f"-agentpath:{AGENT}", "AgentEvents"))
    with recording(jvm, path="default.data"):
        wait_until(lambda: java_process("default.data")["java"] == "agent", "the agent serves")
        with agent_recording(jvm, "-e", "alloc"):
            jvm.send("buffers")
            jvm.expect("truth")
    assert collapsed().holding("AgentEvents.buffers").total() > 0
    assert collapsed("default.data").holding("AgentEvents.buffers").total() > 0
    assert "gone over to another recording" in java_process("default.data")["reason"]


def test_auto_loads_the_agent_where_the_walker_is_off(root, start):
    jvm = start(harness.find_jdk(21).java("Split", 120))
    collector = start(["sh", "-c", f"exec {ASPROF} record -p {jvm.pid} --no-walker <&- >&-"],
                      ready=".*virtual threads")
    wait_until(lambda: info()["java_stacks"]["agent"] > 5, "the agent has given stacks")
    assert collector.alive()


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20


@pytest.mark.parametrize("version", [8, 17])
def test_50000_classes_cost_no_pause_and_little_memory(root, start, version):
    log = ["-XX:+PrintGCApplicationStoppedTime"] if version == 8 else ["-Xlog:safepoint"]
    jvm = start(harness.find_jdk(version).java(*log, "AgentChurn", 50000, "idle"))
    megabytes, cpu_seconds, seen = resident_megabytes(jvm.pid), jvm.cpu_seconds(), len(jvm.output)
    with agent_recording(jvm):
        assert resident_megabytes(jvm.pid) - megabytes < 80
    assert jvm.cpu_seconds() - cpu_seconds < 4
    log = jvm.kill()[seen:]
    pauses = [float(seconds) for seconds in re.findall(r"were stopped: ([\d.]+)", log)]
    pauses += [int(ns) / 1e9 for ns in re.findall(r"Total: (\d+) ns", log)]
    assert max(pauses, default=0) < 0.25


@pytest.mark.parametrize("version", [8, 17])
def test_a_jvm_that_keeps_unloading_classes_does_not_fill_with_method_ids(root, start, version):
    jvm = start(harness.find_jdk(version).java(
        "-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1", "ClassFlood"))
    with agent_recording(jvm):
        jvm.skip_output()
        sizes = [resident_megabytes(jvm.pid) for _ in range(7) if jvm.expect("loaded")]
    assert sizes[-1] - sizes[1] <= 3
    assert "never frees their method ids" in java_process()["reason"]
    assert "inlining: exact for new code" in asprof("info").stdout
    assert collapsed().holding("ClassFlood.main").total() > 20


def read_perf_map(path):
    rows = (line.split(" ", 2) for line in Path(path).read_text().splitlines())
    return [(int(address, 16), int(size, 16), name) for address, size, name in rows]


@pytest.mark.quick
def test_perf_map_lists_compiled_methods_and_stubs_without_overlap(start, jdk):
    jvm = start(jdk.java("-Xbatch", "Split", 120))
    messages = asprof("perf-map", "-p", jvm.pid, "-f", "map").stderr
    assert ("virtual threads" in messages) == (jdk.version >= 21)
    rows = read_perf_map("map")
    assert {"Split.spin", "Split.heavy", "Interpreter"} <= {name for _, _, name in rows}
    assert all(one[0] + one[1] <= other[0] for one, other in zip(rows, rows[1:]))


def test_perf_map_agrees_with_the_jvms_own_and_replaces_a_link(start, any_jdk):
    jvm = start(any_jdk.java("-Xbatch", "Split", 120))
    path = Path(f"/tmp/perf-{jvm.pid}.map")
    Path("victim").write_text("keep")
    path.symlink_to(Path("victim").resolve())
    try:
        asprof("perf-map", "-p", jvm.pid)
        assert Path("victim").read_text() == "keep" and not path.is_symlink()
        ours = {row[:2] for row in read_perf_map(path) if row[2] == "Split.spin"}
        run([any_jdk.tool("jcmd"), jvm.pid, "Compiler.perfmap"])
        assert ours & {row[:2] for row in read_perf_map(path) if " Split.spin(" in row[2]}
    finally:
        path.unlink()


def test_a_jvm_is_found_by_name_unless_the_name_fits_several(root, start, any_jdk):
    def java(*arguments):
        return shlex.join(map(str, any_jdk.java(*arguments)))
    shell = start([*harness.NEW_PID_NAMESPACE, "sh", "-c", f"""
        {java("-XX:-UsePerfData", "Split", 120)} & read line
        {ASPROF} perf-map -p Split -f - | grep -c ' Split.spin'
        {ASPROF} perf-map -p Absent
        {java("-XX:-UsePerfData", "Split", 120)} & read line
        {ASPROF} perf-map -p Split; read line"""])
    shell.send()
    shell.expect("[1-9]")
    shell.expect("asprof-sys: no JVM is named 'Absent'")
    shell.expect("ready")
    shell.send()
    shell.expect(r"asprof-sys: 'Split' fits several JVMs.* \d+ \(Split\), \d+ \(Split\)")
