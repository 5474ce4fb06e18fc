"""The table of system calls behind the seccomp check is true of real JVMs, and so is the check."""

import re
import signal
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import is_serving, wait_until
from recorder import AS_NOBODY, agent_recording

DRIVER = harness.BUILD / "seccomp-driver"
CONFINED = harness.WORKLOADS / "confined"
START_LISTENER, ANSWER_ATTACH, LOAD, SESSION, SIGNALS = 1, 2, 4, 8, 16
ALL_STEPS = 31
EVERY_FEATURE = ["-e", "cpu,alloc,lock", "--live"]
WAITER = ["sh", "-c", "echo ready; read line"]
# By a thread's name: its first steps, the calls that end them, and its steps from then on.
THREAD_STEPS = {
    "Signal Dispatch": (START_LISTENER, (), None),
    "Attach Listener": (START_LISTENER, ("accept",), ANSWER_ATTACH | LOAD),
    # It waits for a collector, or maps the ring of one that is there already.
    "asprof-agent": (LOAD, ("futex", "madvise"), SESSION),
}


def check(process, steps=ALL_STEPS, prefix=()):
    return harness.run([*prefix, f"./{DRIVER.name}", process.pid, steps],
                       cwd=DRIVER.parent).stdout.strip()


def traced_calls(log, thread_name):
    """The calls in a thread's log that are made for us: the steps, the name and the arguments."""
    steps, last_calls, later_steps = THREAD_STEPS.get(thread_name, (None, (), None))
    handling = []
    for line in log.read_text().splitlines():
        if caught := re.match(r"--- (SIG\w+)", line):
            # Another signal may come within the handler, such as the JVM's probe of memory.
            outer = handling[-1] if handling else None
            handling.append({"SIGURG": SIGNALS, "SIGQUIT": START_LISTENER}.get(caught[1], outer))
        elif call := re.match(r"(\w+)\(([^)]*)", line):
            current = handling[-1] if handling else steps
            if current:
                yield current, call[1], tuple(
                    int(word, 0) for word in re.findall(r"\b(?:0x[0-9a-f]+|0)\b", call[2]))
            if call[1] in last_calls:
                steps = later_steps
            if call[1] == "rt_sigreturn":
                del handling[-1:]


def is_listed(table, steps, name, arguments):
    return any(int(row_steps) & steps and row_name == name and all(
        wanted in ("?", str(value)) for wanted, value in zip(row_arguments, arguments))
        for row_steps, row_name, *row_arguments in table)


def test_the_table_has_every_call_of_an_attach_and_a_recording(root, strace, jdk, start):
    # Without the shared archive, a class that the attach needs is read from a file.
    jvm = start(jdk.java("-Xshare:off", "Quarrel"))
    tracer = start([strace, "-ff", "-o", "calls", "-e", "raw=all", "-p", jvm.pid],
                   ready=".*attached")
    with agent_recording(jvm, *(EVERY_FEATURE if jdk.version > 8 else ["-e", "cpu,lock"])):
        wait_until(lambda: any("--- SIGURG" in log.read_text() for log in Path().glob("calls.*")),
                   "a thread has been sampled")
    wait_until(lambda: not is_serving(jvm.pid), "the agent has stopped")
    names = {task.name: comm.strip() for task, comm in procfs.threads(jvm.pid, "comm").items()}
    [agent] = [tid for tid, name in names.items() if name == "asprof-agent"]
    log = Path(f"calls.{agent}")
    wait_until(lambda: re.search(r"futex\(\w+, 0, \w+, 0, 0, 0$", log.read_text()),
               "the agent waits for the next collector")
    tracer.popen.send_signal(signal.SIGINT)
    tracer.wait()

    calls = {call for log in Path().glob("calls.*")
             for call in traced_calls(log, names.get(log.suffix[1:]))}
    assert {(START_LISTENER, "rename"), (ANSWER_ATTACH | LOAD, "memfd_create"), (LOAD, "prctl"),
            (SESSION, "fcntl"), (SIGNALS, "rt_sigreturn")} <= {call[:2] for call in calls}
    table = [line.split() for line in harness.run([DRIVER]).stdout.splitlines()]
    assert [call for call in sorted(calls) if not is_listed(table, *call)] == []


def test_a_containers_profile_passes_and_the_agent_works_under_it(root, any_jdk, start):
    jvm = start([CONFINED, "container", *any_jdk.java("Quarrel")])
    assert check(jvm) == "allowed"
    with agent_recording(jvm, *EVERY_FEATURE):
        wait_until(lambda: is_serving(jvm.pid), "the agent serves")
    assert jvm.alive() and jvm.kill() == "ready\n"


@pytest.mark.parametrize("mode, steps, verdict", [
    ("kill:memfd_create", ALL_STEPS, "kills it on memfd_create, which the agent calls"),
    ("kill:memfd_create", ALL_STEPS & ~LOAD, None),
    ("trap:chown", ALL_STEPS, "sends it SIGSYS on chown, which an attach makes it call"),
    ("trap:chown", ALL_STEPS & ~START_LISTENER, None),
    ("errno:fcntl", SESSION, "denies fcntl, which the agent calls"),
    ("errno:clone3", LOAD, "denies clone3, which the agent calls"),
    ("errno:clone3=38", ALL_STEPS, None),
    ("errno:getrandom,prctl,fork,vfork", ALL_STEPS, None),
    ("errno:getcwd=0", LOAD, "denies getcwd, which the agent calls"),
    ("log:memfd_create", ALL_STEPS, None),
])
def test_the_verdict_follows_the_filter_and_the_steps(root, start, mode, steps, verdict):
    process = start([CONFINED, "container", CONFINED, mode, *WAITER])
    expected = f"the JVM's seccomp filter {verdict}" if verdict else "allowed"
    assert check(process, steps) == expected


def test_only_a_filter_takes_rights_to_judge(root, start):
    assert check(start([*AS_NOBODY, *WAITER]), prefix=AS_NOBODY) == "allowed"
    assert check(start([CONFINED, "container", *AS_NOBODY, *WAITER]), prefix=AS_NOBODY) == (
        "the JVM has a seccomp filter that cannot be read (BPF is denied); run as root")


@pytest.mark.parametrize("nesting", [[], ["unshare", "--pid", "--fork"]], ids=["same", "inner"])
def test_a_pid_is_one_of_the_collectors_namespace(root, start, nesting):
    # Nothing else starts in the new namespace, so the pids there are known.
    pid = 3 if nesting else 2
    script = f'"$@" & read go; "{DRIVER}" {pid} {ALL_STEPS}'
    shell = start([*harness.NEW_PID_NAMESPACE, "sh", "-c", script, "sh", *nesting,
                   CONFINED, "kill:memfd_create", "sh", "-c", "echo ready; exec sleep 600"])
    shell.send()
    shell.expect("the JVM's seccomp filter kills it on memfd_create")
