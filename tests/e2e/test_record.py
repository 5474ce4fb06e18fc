"""The main job: CPU profiles of JVMs and native programs, against the real kernel."""

import re
import shlex

import pytest

import harness
from agent_harness import is_serving, use_cpu, wait_until
from enough import takes
from harness import asprof, collapsed, info
from recorder import KNOWN_CALLS, now, recording

pytestmark = pytest.mark.usefixtures("root")

THREAD_START = "(__)?clone3?"


@pytest.mark.quick
def test_a_three_to_one_split_shows_and_adds_up_to_the_kernels_account(jdk, start, on_cpu):
    jvm = start(jdk.java("Split", 600))
    with recording(jvm, "--java", "agent", "-i", "500us"):
        wait_until(lambda: is_serving(jvm.pid), "the agent serves")
        begin, before = now(), jvm.cpu_seconds()
        use_cpu(jvm, 3)
        end, accounted = now(), jvm.cpu_seconds() - before

    window = collapsed("--total", "--from", begin, "--to", end)
    assert window.total() / 1e9 == on_cpu(accounted, rel=0.05)
    main = window.holding("Split.main")
    assert main.share("Split.heavy") == pytest.approx(0.75, abs=0.03)
    assert main.share("Split.light") == pytest.approx(0.25, abs=0.03)
    summary = info()
    assert summary["java_stacks"]["agent"] > 0.8 * main.total() / 500e3
    assert [(each["name"], each["java"]) for each in summary["processes"]] == [("Split", "agent")]


@pytest.mark.quick
def test_the_agent_alone_gives_the_split_too(jdk, start):
    jvm = start(jdk.java("Split", 600))
    for take in takes():
        with recording(jvm, "--java", "agent", "--no-walker", "-i", "250us"):
            wait_until(lambda: is_serving(jvm.pid), "the agent serves")
            use_cpu(jvm, 1.5 * take.scale)
        assert info()["java_stacks"]["walker"] == 0
        main = collapsed().where(lambda stack: stack[0] == "Split.main")
        take.needs(main.total(), 3001)
    assert main.share("Split.heavy") == pytest.approx(0.75, abs=0.03)


@pytest.mark.quick
def test_java_jni_libc_and_kernel_frames_make_one_stack(jdk, start):
    """The workload's work is fixed, so a later take samples it more often."""
    for take in takes():
        jvm = start(jdk.java("ZeroReader"))
        with recording(jvm, "-i", f"{1000 // take.scale}us"):
            jvm.send()
            jvm.expect("done")
        jvm.kill()

        reader = collapsed("--thread", "reader of zeros, with a long name")
        in_read = reader.holding(r"(ksys_read|vfs_read)_\[k\]")
        if take.needs(in_read.total(), 21, "samples in read"):
            assert in_read.share(r"java/lang/Thread\.run", r"ZeroReader\.readZeros",
                                 r"java/io/FileInputStream\.readBytes", "readBytes", "read",
                                 r"do_syscall_64_\[k\]", r"(ksys_read|vfs_read)_\[k\]") > 0.99
        for stack in in_read:
            in_kernel = [frame.endswith("_[k]") for frame in stack]
            assert in_kernel == sorted(in_kernel)

        everything = collapsed()
        for work in (r"CompileBroker::compiler_thread_loop", r"VMThread::run|\w+::(run|loop)"):
            native = everything.holding(work)
            if not take.needs(native.total(), 6, work):
                continue
            assert native.where(lambda stack: re.fullmatch(THREAD_START, stack[0])).share(
                "start_thread", "(java_start|thread_native_entry)", work) > 0.99
            assert native.share(THREAD_START) > 0.98
        take.needs(everything.holding(THREAD_START, r".*(GC|Collect|G1|PS|Mark).*").total(), 6)


@pytest.mark.threaded
def test_a_whole_namespace_keeps_its_processes_apart():
    old, new = harness.find_jdk(8), harness.find_jdk(21)
    programs = [old.java("Split", 600), new.java("ZeroReader"), [KNOWN_CALLS, "spin", 600]]
    script = "".join(f"sleep 600 | {shlex.join(map(str, program))} >{number}.out & "
                     for number, program in enumerate(programs))
    script += "for n in 0 1 2; do until grep -q ready $n.out; do sleep 0.05; done; done; "
    for take in takes():
        record = f"rm ?.out; {harness.ASPROF} record -d {4 * take.scale} -i 1ms --java agent"
        harness.run([*harness.NEW_PID_NAMESPACE, "sh", "-c",
                     f"{harness.OWN_COUNTERS}; {script}{record}"])
        stacks = collapsed()
        for name in ("Split", "ZeroReader", "known_calls"):
            take.needs(stacks.holding(rf"\[{name} pid=\d+\]").total(), 101, f"samples of {name}")
        take.needs(sum(each["java"] == "agent" for each in info()["processes"]), 2, "agents")
        # Under TSan the collector falls behind for its first seconds.
        take.needs(info()["samples"], 4 * info()["lost"], "samples for those that were lost")

    processes = {each["name"]: each for each in info()["processes"]}
    # The collector's own children have the names of its threads until they get theirs.
    assert {name for name in processes if not name.startswith("asprof-")} <= {
        "Split", "ZeroReader", "known_calls", "sh", "sleep"}
    assert processes["Split"]["java"] == processes["ZeroReader"]["java"] == "agent"
    assert processes["known_calls"]["java"] is None
    expected = {"Split": ("Split.main", "Split.(heavy|light)"),
                "ZeroReader": ("java/lang/Thread.run", "ZeroReader.readZeros"),
                "known_calls": ("_start", "main", "outer_(heavy|light)", "inner_spin")}
    for name, frames in expected.items():
        own = stacks.holding(re.escape(f"[{name} pid={processes[name]['pid']}]"))
        assert own.holding(*frames) == stacks.holding(*frames)
        assert own.share(*frames) > 0.6


def test_a_program_without_frame_pointers_is_recorded_from_its_exec(on_cpu):
    asprof("record", "-i", "250us", "--", KNOWN_CALLS, "spin", 1.5)
    stacks = collapsed()
    assert stacks.total() * 250e-6 == on_cpu(1.5, rel=0.05)
    heavy = stacks.share("_start", "main", "outer_heavy", "inner_spin")
    assert heavy == pytest.approx(0.75, abs=0.03)
    assert [each["name"] for each in info()["processes"]] == ["known_calls"]


@pytest.mark.threaded
def test_a_commands_children_are_recorded_and_a_pids_are_not(start):
    for take in takes():
        work = f"{KNOWN_CALLS} spin {0.3 * take.scale}"
        script = f"echo ready; read line; {work}; echo done; read line"
        asprof("record", "-f", "command.data", "--", "sh", "-c", script, input="\n\n")
        take.needs(collapsed("command.data").holding("inner_spin").total(), 11)

    shell = start(["sh", "-c", script])
    with recording(shell):
        shell.send()
        shell.expect("done")
    assert "known_calls" not in [each["name"] for each in info()["processes"]]


def test_java_off_shows_no_java_frames_and_guesses_none(any_jdk, start):
    jvm = start(any_jdk.java("Split", 600))
    with recording(jvm, "--java", "off"):
        use_cpu(jvm, 0.5)
    stacks = collapsed()
    assert stacks.share(r"\[incomplete: Java frames are off\]", r"\[generated code\]") > 0.7
    assert not stacks.holding("Split.*")
    assert info()["processes"][0]["java"] == "off"
