"""ELF files are parsed in processes without privileges, and a file that harms one harms no more."""

import os
import re
import signal
import socket
import struct
import sys
import time
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import wait_until
from enough import takes
from harness import ASPROF, BUILD, collapsed, info
from namespace import words
from recorder import AS_NOBODY, KNOWN_CALLS, recording

pytest_plugins = ["namespace"]
pytestmark = pytest.mark.usefixtures("root")

SPINNER = BUILD / "symbols/spinner-dynamic"
LIBRARY = BUILD / "symbols/library-full.so"
MB = 1 << 20
# Where sh_offset is in a section header. sh_size follows it.
SH_OFFSET = 24
SYMBOL = struct.Struct("<IBBHQQ")


def status_of(pid):
    """Empty once the process has ended."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    fields = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
    return {} if fields["State"][0] == "Z" else fields


def children_named(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(child) for child in children if status_of(child).get("Name") == [name]]


def notes():
    return [each["value"] for each in info()["properties"] if each["name"] == "note"]


def assert_keeps_all(name, *frames):
    stacks = collapsed("-p", name)
    assert not stacks.holding(r"\[lost\]") and not stacks.holding(r"(known_calls|libc).*\+0x.*")
    assert stacks.share(*frames) > 0.8, stacks


@pytest.mark.quick
@pytest.mark.parametrize("runner, uid", [([], "65530"), (AS_NOBODY, "65534")], ids=["root", "user"])
def test_parsers_hold_no_privilege_and_live_as_long_as_the_collector(users_folder, start, runner,
                                                                     uid):
    target = start([*runner, "./known_calls", "spin", 600])
    with open("inherited", "w") as inherited:
        collector = start([*runner, "./asprof-sys", "record", "-p", target.pid], ready=None,
                          pass_fds=[inherited.fileno()])
    wait_until(lambda: Path("asprof.data").exists() and collapsed().holding("inner_spin"),
               "it has named a frame")
    parser = children_named(collector.pid, "asprof-parser")[0]
    helpers = [parser, *children_named(collector.pid, "asprof-launcher")]
    assert len(helpers) == 2 and status_of(parser)["Seccomp"] == ["2"]
    assert re.search(r"cpu time +\d+ +\d+.*address space +\d+ +\d+",
                     Path(f"/proc/{parser}/limits").read_text(), re.DOTALL)
    for pid in helpers:
        folder, status = Path(f"/proc/{pid}"), status_of(pid)
        assert (status["Uid"], status["Gid"], status["Groups"]) == ([uid] * 4, [uid] * 4, [])
        assert {int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
        assert status["NoNewPrivs"] == ["1"]
        # The files of a process that its user may not trace belong to root.
        assert (folder / "mem").stat().st_uid == 0
        assert (folder / "environ").read_bytes() == b""
        wait_until(lambda: os.listdir(folder / "fd") == ["0"], "it holds only its socket")

    # The terminal and systemd send these to every process.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        for pid in helpers:
            os.kill(pid, number)
            assert int(status_of(pid)["ShdPnd"][0], 16) >> (number - 1) & 1
    # Stopped, they cannot notice that their sockets close.
    for pid in helpers:
        os.kill(pid, signal.SIGSTOP)
    collector.popen.kill()
    wait_until(lambda: not any(map(status_of, helpers)), "they have died with the collector")


def library_with_strings_at(offset, size):
    """A sparse copy of LIBRARY, whose .strtab, the last section but one, claims those bytes."""
    content = bytearray(LIBRARY.read_bytes())
    table_offset, entry_size, count = struct.unpack_from("<40xQ10xHH", content)
    struct.pack_into("<QQ", content, table_offset + (count - 2) * entry_size + SH_OFFSET, offset,
                     size)
    path = Path("huge.so").resolve()
    path.write_bytes(content)
    os.truncate(path, offset + size)
    return path


@pytest.mark.threaded
def test_a_file_that_kills_the_parser_costs_only_its_own_names():
    library = library_with_strings_at(MB, 120 * MB)
    harness.asprof("record", "-i", "2ms", "--memory", "100m", "--", "sh", "-c",
                   f"{SPINNER} library {library} & {KNOWN_CALLS} spin 0.4; wait")
    assert [note for note in notes() if "parser" in note] == [
        f"cannot read the names of {library}: the parser crashed, or ran out of memory or CPU time"]
    assert_keeps_all("known_calls", "_start", "main", "inner_spin")
    assert_keeps_all("spinner-dynamic", "_start", "run_library", r"huge\.so\+.*", r"huge\.so\+.*")
    assert info()["unnamed"] == collapsed().holding(r"huge\.so\+.*").total() > 0


def library_with_many_symbols(name):
    """A copy of LIBRARY with 9 MB of further symbols, which no other name's copy shares."""
    content = bytearray(LIBRARY.read_bytes())
    table_offset, entry_size, count = struct.unpack_from("<40xQ10xHH", content)
    fields = [table_offset + (count - back) * entry_size + SH_OFFSET for back in (3, 2)]
    symbols, strings = (content[offset:offset + size] for offset, size in (
        struct.unpack_from("<QQ", content, field) for field in fields))
    global_function = 0x12
    section = next(index for _, kind, _, index, _, _ in SYMBOL.iter_unpack(symbols)
                   if kind == global_function and index)
    for i in range(40000):
        symbols += SYMBOL.pack(len(strings), global_function, 0, section, MB + 16 * i, 16)
        strings += f"{name}{i}".ljust(200, "x").encode() + b"\0"
    for field, table in zip(fields, (symbols, strings)):
        content += bytes(-len(content) % 8)
        struct.pack_into("<QQ", content, field, len(content), len(table))
        content += table
    path = Path(f"{name}.so").resolve()
    path.write_bytes(content)
    return path


def start_in_large_libraries(start, count):
    """Returns the pids, as -p takes them, of processes that each spin in a library of its own."""
    script = """if True:
        import ctypes, sys, time
        library = ctypes.CDLL(sys.argv[1])
        print("ready", flush=True)
        while True:
            library.library_run(1000000)
            time.sleep(0.005)"""
    return ",".join(
        str(start([sys.executable, "-c", script, library_with_many_symbols(f"large{i}")]).pid)
        for i in range(count))


def skip_if_sanitized():
    if b"__asan_init" in ASPROF.read_bytes():
        pytest.skip("a sanitized build needs more memory and tasks than this for itself")


def test_large_symbol_tables_do_not_spend_the_memory_budget(start):
    skip_if_sanitized()
    pids = start_in_large_libraries(start, 6)
    harness.asprof("record", "-p", pids, "--memory", "64m", "-d", "2.5")
    assert "memory budget" not in info()["lost_by_cause"] and "unnamed" not in info()
    assert collapsed().holding("library_run")


def test_an_agent_that_was_stopped_for_the_budget_comes_back(start, any_jdk):
    skip_if_sanitized()
    jvm = start(any_jdk.java("Split", 600))
    collector = start(["env", f"LD_PRELOAD={harness.WORKLOADS / 'libballast.so'}", ASPROF, "record",
                       "-p", jvm.pid, "--java", "agent", "--memory", "200m"], ready=None)

    def agent_stacks():
        return Path("asprof.data").exists() and info()["java_stacks"]["agent"]

    def reason():
        return str(info()["processes"][0]["reason"])

    wait_until(agent_stacks, "the agent gives stacks")
    collector.popen.send_signal(signal.SIGUSR1)
    wait_until(lambda: "has stopped" in reason(), "the agent has stopped", timeout=20)
    collector.popen.send_signal(signal.SIGUSR1)
    wait_until(lambda: "stopped for a while" in reason(), "the agent is back", timeout=20)
    before = agent_stacks()
    wait_until(lambda: agent_stacks() > before, "it gives stacks again")


# The draining thread, the clock, the writing thread, a worker, the launcher and a parser make six.
@pytest.mark.parametrize("task_count", [6, 7])
def test_one_parser_is_enough_under_a_limit_on_tasks(start, task_count):
    skip_if_sanitized()
    pids = start_in_large_libraries(start, 4)
    with limits.cgroup("pids", task_count) as group:
        harness.run(group.command([ASPROF, "record", "-p", pids, "-d", "1"]))
    assert not [note for note in notes() if "parse" in note] and "unnamed" not in info()
    assert collapsed().holding("library_run")


@pytest.mark.threaded
def test_a_file_that_hangs_the_parser_holds_up_no_other_file(host):
    if not Path("/dev/fuse").exists():
        harness.cannot_run("there is no /dev/fuse")
    Path("mount").mkdir()
    host.start(words("exec", sys.executable, Path(__file__).with_name("fuse_server.py"), "mount",
                     library_with_strings_at(MB, 4096), MB))
    for take in takes():
        library = Path(f"mount/{take.scale}").resolve()
        Path("asprof.data").unlink(missing_ok=True)
        host.run(words(ASPROF, "record", "-i", "2ms", "--", "sh", "-c",
                       f"{SPINNER} library {library}; {KNOWN_CALLS} spin 0.3") + " &")
        wait_until(lambda: Path("asprof.data").exists() and collapsed().holding("inner_spin"),
                   "the later program has names")
        take.needs("stalled" not in str(notes()), 1, "looks at the file before the parser's end")
        named = time.monotonic()
        wait_until(lambda: "stalled" in str(notes()), "the parser is given up")
        # A second parser would take another 5 s.
        take.needs(time.monotonic() - named < 7.5, 1, "stalls that end after one parser's time")
        host.run("wait $!")
        # Unwinding needs the symbols too, where a first sample falls in code without rules.
        [note] = [note for note in notes() if "parser" in note]
        assert note in [
            f"cannot read the {sought} of {library}: the parser stalled, as when a file system "
            "hangs" for sought in ("names", "unwind information")]
        assert_keeps_all("known_calls", "_start", "main", "inner_spin")
        assert info()["unnamed"] > 0 and info()["lost"] == 0


def stop_idle_parser(collector):
    """Returns its pid, or None if it was not waiting for a question."""
    for pid in children_named(collector.pid, "asprof-parser")[:1]:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status_of(pid)["State"][0] == "T", "it has stopped")
        arguments = Path(f"/proc/{pid}/syscall").read_text().split()[1:]
        if arguments[2:3] == [hex(socket.MSG_CMSG_CLOEXEC)] and len(
                os.listdir(f"/proc/{pid}/fd")) == 1:
            return pid
        os.kill(pid, signal.SIGCONT)
    return None


def test_a_parser_that_is_stopped_is_replaced_and_no_file_is_blamed(start):
    target = start(["sh", "-c", f"echo ready; read go; exec {KNOWN_CALLS} spin 0.4"])
    with recording(target, "-i", "2ms") as collector:
        wait_until(lambda: stop_idle_parser(collector), "a parser is stopped")
        target.send()
        assert collector.wait() == 0
    assert_keeps_all("known_calls", "_start", "main", "inner_spin")
    assert "unnamed" not in info() and "parser" not in collector.output
