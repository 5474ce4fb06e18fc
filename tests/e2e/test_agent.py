"""The agent as a library, its stacks and its JIT method map."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest

import harness
from agent_harness import AGENT, agent_copies, assert_unharmed, catches, java_process, use_cpu
from harness import ASPROF, asprof, collapsed, info, run
from recorder import agent_recording


def test_the_library_needs_only_an_old_libc_and_exports_only_its_entry_points():
    listing = run([harness.need_program("readelf"), "-W", "--dynamic", "--dyn-syms", AGENT]).stdout
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", listing) == ["libc.so.6"]
    assert max(int(minor) for minor in re.findall(r"@GLIBC_2\.(\d+)", listing)) <= 17
    assert sorted(re.findall(r"(?:GLOBAL|WEAK) +\w+ +\d+ (\S+)", listing)) == [
        "Agent_OnAttach", "Agent_OnLoad"]


def test_agentpath_is_dormant_until_a_collector_comes_and_needs_no_attach(root, start, jdk):
    jvm = start(jdk.java(f"-agentpath:{AGENT}", "-XX:+DisableAttachMechanism", "Split", 120))
    assert not catches(jvm.pid, signal.SIGURG)
    with agent_recording(jvm, "-i", "1ms"):
        use_cpu(jvm, 0.4)
    assert java_process()["java"] == "agent" and not java_process()["reason"]
    assert info()["java_stacks"]["agent"] > 100
    assert agent_copies(jvm.pid) == 1
    assert_unharmed(jvm)


def test_class_churn_and_deoptimisation_at_5_khz_harm_nothing(root, start, jdk):
    jvm = start(jdk.java("-Xcheck:jni", "-XX:ReservedCodeCacheSize=8m", "AgentChurn", 0))
    with agent_recording(jvm, "-i", "200us", "-e", "cpu,alloc,lock"):
        use_cpu(jvm, 1.5)
        jvm.expect("round")
    assert info()["java_stacks"]["agent"] > 200
    # Each guest class calls only its own methods.
    for stack in collapsed():
        assert len(set(re.findall(r"AgentChurn\$([0-9a-f]{5})\.", ";".join(stack)))) <= 1, stack
    assert jvm.alive()
    output = jvm.kill().split("ready\n")[1]
    assert "in native method" not in output and "JNI local refs" not in output


def test_the_agent_alone_names_threads_and_the_leaves_of_failed_walks(root, start, any_jdk):
    jvm = start(any_jdk.java("AgentChurn", 0))
    with agent_recording(jvm, "-i", "500us", "--no-walker"):
        use_cpu(jvm, 1.5)
    stacks = collapsed("-t").holding(r"\[main tid=\d+\]")
    assert stacks.holding("AgentChurn.main", "AgentChurn.runHot").total() > 100
    assert stacks.holding(r"\[incomplete: .*", r"AgentChurn\$.*applyAsLong").total() > 0
    assert stacks.holding(r"\[incomplete: in a stub\]", "(itable|vtable) stub").total() > 0


def test_auto_spares_virtual_threads_even_without_the_walker(root, start):
    jvm = start(harness.find_jdk(21).java("Split", 120))
    run(["sh", "-c", f"{ASPROF} record -p {jvm.pid} -d 0.5 --no-walker <&- >&-"])
    assert agent_copies(jvm.pid) == 0 and "virtual threads" in java_process()["reason"]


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
    assert "inlining: approximate" in asprof("info").stdout
    assert collapsed().holding("ClassFlood.main").total() > 20


def read_perf_map(path):
    rows = (line.split(" ", 2) for line in Path(path).read_text().splitlines())
    return [(int(address, 16), int(size, 16), name) for address, size, name in rows]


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
