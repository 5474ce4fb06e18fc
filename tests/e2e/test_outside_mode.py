"""`--java outside` leaves a JVM alone, as strace sees both sides."""

import re
from pathlib import Path

import pytest

import harness
from agent_harness import maps

# Every call with which one process can stop, signal or write to another, or make a file.
INTRUSIVE_CALLS = ("ptrace,kill,tkill,tgkill,rt_sigqueueinfo,rt_tgsigqueueinfo,pidfd_send_signal,"
                   "process_vm_writev,connect,memfd_create,open,openat,openat2,creat,mkdir,mkdirat")
# Opening for reading, the recording itself, settings of the collector's own threads and parsers,
# and the copy of its own vDSO that it gives to a parser.
HARMLESS = (r'\bopen(at2?)?\(.*(O_RDONLY|O_PATH|asprof\.data|"\.",|"/proc/self/task/\d+/comm"|'
            r'"/proc/self/oom_score_adj")|memfd_create\("vdso"')


def record_under_strace(program, jdk, start, mode):
    """The collector's intrusive calls, the signals that reached the JVM, and its mappings."""
    strace = [program, "-f", "--seccomp-bpf", "-qq"]
    traced = start([*strace, "-o", "jvm.log", "-e", "trace=exit_group", "-e", "signal=!SIGSEGV",
                    *jdk.java("Split", 600)])
    pid = int(Path(f"/proc/{traced.pid}/task/{traced.pid}/children").read_text())
    harness.run([*strace, "-o", "collector.log", "-e", f"trace={INTRUSIVE_CALLS}", harness.ASPROF,
                 "record", "-p", pid, "--java", mode, "-i", "1ms", "-d", 1 + (mode == "agent") * 4])
    log = Path("collector.log").read_text()
    # strace follows only the collector and its children, which it may end.
    own_pids = "|".join(set(re.findall(r"^\d+", log, re.MULTILINE)))
    calls = [line for line in log.splitlines()
             if re.match(r"\d+ +\w+\(", line)
             and not re.search(rf"{HARMLESS}|\bkill\(({own_pids}), SIGKILL", line)]
    return calls, re.findall(r"--- (SIG\w+)", Path("jvm.log").read_text()), maps(pid)


@pytest.mark.usefixtures("root")
def test_the_jvm_gets_no_signal_stop_file_or_write(strace, jdk, start):
    calls, signals, mappings = record_under_strace(strace, jdk, start, "outside")
    assert harness.collapsed().holding("Split.main", "Split.heavy").total() > 20
    assert (calls, signals) == ([], [])
    assert "asprof-agent" not in mappings


@pytest.mark.usefixtures("root")
def test_the_same_watch_sees_the_agent(strace, any_jdk, start):
    calls, signals, mappings = record_under_strace(strace, any_jdk, start, "agent")
    assert calls and "SIGQUIT" in signals and "asprof-agent" in mappings
