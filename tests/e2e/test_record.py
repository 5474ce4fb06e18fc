"""The main job: CPU profiles of JVMs and native programs, against the real kernel."""

import re
import shlex

import pytest

import harness
from agent_harness import is_serving, use_cpu, wait_until
from harness import asprof, collapsed, info
from recorder import KNOWN_CALLS, now, recording

pytestmark = pytest.mark.usefixtures("root")

THREAD_START = "(__)?clone3?"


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


def test_the_agent_alone_gives_the_split_too(jdk, start):
    jvm = start(jdk.java("Split", 600))
    with recording(jvm, "--java", "agent", "--no-walker", "-i", "250us"):
        wait_until(lambda: is_serving(jvm.pid), "the agent serves")
        use_cpu(jvm, 1.5)
    assert info()["java_stacks"]["walker"] == 0
    main = collapsed().where(lambda stack: stack[0] == "Split.main")
    assert main.total() > 3000
    assert main.share("Split.heavy") == pytest.approx(0.75, abs=0.03)


def test_java_jni_libc_and_kernel_frames_make_one_stack(jdk, start):
    jvm = start(jdk.java("ZeroReader"))
    with recording(jvm, "-i", "1ms"):
        jvm.send()
        jvm.expect("done")

    reader = collapsed("--thread", "reader of zeros, with a long name")
    in_read = reader.holding(r"(ksys_read|vfs_read)_\[k\]")
    assert in_read.total() > 20
    assert in_read.share(r"java/lang/Thread\.run", r"ZeroReader\.readZeros",
                         r"java/io/FileInputStream\.readBytes", "readBytes", "read",
                         r"do_syscall_64_\[k\]", r"(ksys_read|vfs_read)_\[k\]") > 0.99
    for stack in in_read:
        in_kernel = [frame.endswith("_[k]") for frame in stack]
        assert in_kernel == sorted(in_kernel)

    everything = collapsed()
    for work in (r"CompileBroker::compiler_thread_loop", r"VMThread::run|\w+::(run|loop)"):
        native = everything.holding(work)
        assert native.total() > 5
        assert native.where(lambda stack: re.fullmatch(THREAD_START, stack[0])).share(
            "start_thread", "(java_start|thread_native_entry)", work) > 0.99
        assert native.share(THREAD_START) > 0.98
    assert everything.holding(THREAD_START, r".*(GC|Collect|G1|PS|Mark).*").total() > 5


def test_a_whole_namespace_keeps_its_processes_apart():
    old, new = harness.find_jdk(8), harness.find_jdk(21)
    programs = [old.java("Split", 600), new.java("ZeroReader"), [KNOWN_CALLS, "spin", 600]]
    script = "".join(f"sleep 600 | {shlex.join(map(str, program))} >{number}.out & "
                     for number, program in enumerate(programs))
    script += "for n in 0 1 2; do until grep -q ready $n.out; do sleep 0.05; done; done; "
    script += f"{harness.ASPROF} record -d 4 -i 1ms --java agent"
    harness.run([*harness.NEW_PID_NAMESPACE, "sh", "-c", script])

    processes = {each["name"]: each for each in info()["processes"]}
    assert set(processes) <= {"Split", "ZeroReader", "known_calls", "sh", "sleep",
                              harness.ASPROF.name}
    assert processes["Split"]["java"] == processes["ZeroReader"]["java"] == "agent"
    assert processes["known_calls"]["java"] is None
    stacks = collapsed()
    expected = {"Split": ("Split.main", "Split.(heavy|light)"),
                "ZeroReader": ("java/lang/Thread.run", "ZeroReader.readZeros"),
                "known_calls": ("_start", "main", "outer_(heavy|light)", "inner_spin")}
    for name, frames in expected.items():
        own = stacks.holding(re.escape(f"[{name} pid={processes[name]['pid']}]"))
        assert own.total() > 100
        assert own.holding(*frames) == stacks.holding(*frames)
        assert own.share(*frames) > 0.6


def test_a_failure_of_the_agent_is_kept_marked_and_named_from_the_jit_map(any_jdk, start):
    jvm = start(any_jdk.java("StubLoop", 600))
    with recording(jvm, "--java", "agent", "--no-walker", "-i", "500us"):
        wait_until(lambda: is_serving(jvm.pid), "the agent serves")
        use_cpu(jvm, 0.5)
        begin = now()
        use_cpu(jvm, 1.5)

    failed = collapsed("--from", begin).where(lambda stack: stack[0].startswith("[incomplete: "))
    assert failed.total() > 50
    assert failed.share(r"\[generated code\]") < 0.05
    assert failed.holding(r"StubLoop.*\..*").total() > 0
    assert info()["java_stacks"]["incomplete"] >= failed.holding(r".*\..*").total()


def test_a_program_without_frame_pointers_is_recorded_from_its_exec(on_cpu):
    asprof("record", "-i", "250us", "--", KNOWN_CALLS, "spin", 1.5)
    stacks = collapsed()
    assert stacks.total() * 250e-6 == on_cpu(1.5, rel=0.05)
    heavy = stacks.share("_start", "main", "outer_heavy", "inner_spin")
    assert heavy == pytest.approx(0.75, abs=0.03)
    assert [each["name"] for each in info()["processes"]] == ["known_calls"]


@pytest.mark.parametrize("options, work", [
    (("--sampler", "bpf", "-i", "500us"), ("spin", 500, 4000)),
    (("--sampler", "perf", "-i", "500us"), ("spin", 500, 4000)),
    (("-e", "wall", "-i", "20ms"), ("sleep", 20000, 202))], ids=["bpf", "perf", "wall"])
def test_work_that_repeats_with_the_interval_is_sampled_in_every_phase(options, work):
    asprof("record", *options, "--", harness.WORKLOADS / "in_step", *work)
    assert collapsed().share("first_quarter") == pytest.approx(0.25, abs=0.08)


def test_a_commands_children_are_recorded_and_a_pids_are_not(start):
    script = f"echo ready; read line; {KNOWN_CALLS} spin 0.3; echo done; read line"
    asprof("record", "-f", "command.data", "--", "sh", "-c", script, input="\n\n")
    assert collapsed("command.data").holding("inner_spin").total() > 10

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


def test_auto_loads_the_agent_only_where_it_leaves_no_cost(jdk, start):
    jvm = start(jdk.java("Split", 600))
    with recording(jvm):
        if jdk.version < 21:
            wait_until(lambda: is_serving(jvm.pid), "the agent serves")
        use_cpu(jvm, 0.3)
    [process] = info()["processes"]
    assert process["java"] == ("agent" if jdk.version < 21 else "outside")
    assert ("virtual threads" in (process["reason"] or "")) == (jdk.version >= 21)
