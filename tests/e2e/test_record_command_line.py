"""How `record` starts, ends, treats files and answers bad input."""

import os
import pty
import re
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

import harness
from agent_harness import wait_until
from harness import asprof, collapsed, info
from recorder import AS_NOBODY, KNOWN_CALLS

pytestmark = pytest.mark.quick

SUDO = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"}
COMMANDS = "record report info threads list check start status dump stop perf-map".split()


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    assert asprof(command, "--help").stdout.startswith(f"Usage: asprof-sys {command}")
    assert f"\n  {command} " in asprof("--help").stdout


@pytest.mark.parametrize("arguments, status, words", [
    ("-p 4194303", 1, "4194303"),
    ("--frobnicate -- true", 2, "unknown option '--frobnicate'"),
    ("-d soon -- true", 2, "'soon' is not a time"),
    ("-d 0 -- true", 2, "more than 0"),
    ("-i 10 -- true", 2, "its unit"),
    ("-i 1us -- true", 2, "shortest interval"),
    ("-e cpu,nothing -- true", 2, "unknown event 'nothing'"),
    ("-e uprobe:libc -- true", 2, "uprobe:libc:malloc"),
    ("-e no_such:tracepoint -- true", 1, "no tracepoint no_such:tracepoint"),
    ("-e alloc --java outside -- true", 2, "needs the agent"),
    ("--java maybe -- true", 2, "auto|agent|outside|off"),
    ("--live -- true", 2, "needs the event alloc"),
    ("-p 4194303 -- true", 2, "only one of"),
    ("--cgroup /no/such/group", 1, "no cgroup /no/such/group"),
    ("--loop 1s -f one.data -- true", 2, "needs %t"),
    ("--loop 1s -f %%t.data -- true", 2, "needs %t"),
    ("-f missing/out.data -- true", 1, "missing/out.data"),
    ("-f missing/out.html -- true", 1, "missing/out.html"),
    ("-f out.unknown -- true", 2, "out.unknown"),
    ("-- ./no-such-program", 1, "cannot run ./no-such-program"),
])
def test_bad_input_gets_one_line_and_leaves_the_earlier_recording(root, arguments, status, words):
    Path("asprof.data").write_text("earlier")
    message = asprof("record", *arguments.split(), status=status).stderr
    assert words in message and message.count("\n") == 1
    assert os.listdir() == ["asprof.data"] and Path("asprof.data").read_text() == "earlier"


def test_without_privileges_another_users_process_is_refused_with_the_remedy(users_folder, start):
    target = start([KNOWN_CALLS, "calls", 0])
    Path("asprof.data").write_text("earlier")
    message = harness.run([*AS_NOBODY, "./asprof-sys", "record", "-p", target.pid], status=1).stderr
    assert "no permission" in message and "sudo" in message and message.count("\n") == 1
    assert Path("asprof.data").read_text() == "earlier"


def test_under_sudo_all_is_the_users_and_report_needs_no_root(users_folder):
    result = asprof("record", "-i", "1ms", "-f", "flame.html", "--", "sh", "-c",
                    "id -u; exec ./known_calls spin 0.3", env=SUDO)
    assert result.stdout.startswith("65534\n")
    recording = os.stat("asprof.data")
    assert (recording.st_uid, stat.S_IMODE(recording.st_mode)) == (65534, 0o600)
    assert os.stat("flame.html").st_uid == 65534

    os.remove("known_calls")
    next_command = result.stderr.split("Next: ")[1].strip()
    report = harness.run([*AS_NOBODY, "sh", "-c", f"./{next_command}"]).stdout
    paths = report.split("Hot paths")[1]
    assert paths.index("outer_heavy") < paths.index("inner_spin") < paths.index("outer_light")


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: os.symlink("../victim", path)])
def test_what_another_user_planted_in_a_shared_folder_is_refused(root, plant):
    Path("victim").write_text("intact")
    os.mkdir("shared")
    os.chmod("shared", 0o1777)
    plant("shared/x.data")
    os.lchown("shared/x.data", 65534, 65534)
    message = asprof("record", "-f", "shared/x.data", "--", "true", status=1, timeout=30).stderr
    assert "Permission denied" in message and Path("victim").read_text() == "intact"


def test_the_earlier_recording_becomes_old(root):
    asprof("record", "--", KNOWN_CALLS, "spin", 0.1)
    first = Path("asprof.data").read_bytes()
    asprof("record", "--", "true")
    assert Path("asprof.data.old").read_bytes() == first


def test_a_loop_leaves_alone_the_files_of_an_hour_that_comes_twice(root):
    taken = [Path(time.strftime("a-%Y%m%d-%H%M%S.data", time.localtime(time.time() + second)))
             for second in range(60)]
    for path in taken:
        path.write_text("earlier")
    asprof("record", "--loop", "1s", "-f", "a-%t.data", "--", "sleep", 1.5)
    assert {path.read_text() for path in taken} == {"earlier"}
    new = set(Path().iterdir()) - set(taken)
    assert len(new) >= 2 and not info(*new)["warnings"]


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_commands_exit_status_is_passed_on(root, script, status):
    asprof("record", "--", "sh", "-c", script, status=status)


def test_the_command_gets_no_credentials_of_push(root):
    secrets = {f"ASPROF_PUSH_{name}": "made-up" for name in ("USER", "PASSWORD", "TOKEN")}
    seen = asprof("record", "--", "env", env={"PATH": os.environ["PATH"], **secrets}).stdout
    assert "PATH=" in seen and "made-up" not in seen


def test_a_command_that_outlasts_the_duration_runs_on_and_is_waited_for(root, start):
    collector = start([harness.ASPROF, "record", "-d", "0.3s", "--", "sh", "-c",
                       "read line; exit 3"], ready="Recorded")
    assert collector.alive() and not info()["warnings"]
    collector.send()
    assert collector.wait() == 3


def test_the_recording_ends_when_its_targets_have_exited(root, start):
    target = start([KNOWN_CALLS, "calls", 0])
    collector = start([harness.ASPROF, "record", "-p", target.pid], ready=None)
    wait_until(Path("asprof.data").exists, "the recording has begun")
    target.kill()
    assert collector.wait() == 0


def test_a_terminal_shows_progress_and_ctrl_c_ends_in_order(root, start):
    target = start([KNOWN_CALLS, "spin", 600])
    ours, theirs = pty.openpty()
    collector = subprocess.Popen([harness.ASPROF, "record", "-p", str(target.pid)], stderr=theirs)
    os.close(theirs)
    try:
        shown = ""
        while not re.search(r"Recording: [1-9]\d* s", shown):
            shown += os.read(ours, 4096).decode()
        collector.send_signal(signal.SIGINT)
        while "Next:" not in shown:
            shown += os.read(ours, 4096).decode()
        assert collector.wait(timeout=60) == 0
    finally:
        collector.kill()
        os.close(ours)
    assert f"Recorded {collapsed().total():.0f} samples" in shown
    assert not info()["warnings"]


def test_each_event_gets_a_suggestion_that_works(root):
    result = asprof("record", "-e", "cpu,wall", "-f", "two events.data", "--", KNOWN_CALLS, "spin",
                    0.2)
    commands = result.stderr.split("Next: ")[1].splitlines()
    for command, event in zip(commands, ("cpu", "wall"), strict=True):
        report = harness.run(["sh", "-c", command.replace("asprof-sys", str(harness.ASPROF), 1)])
        assert report.stdout.startswith(f"{event}: ")


def test_a_note_on_several_processes_is_said_once_and_counted(root, any_jdk, start):
    jvms = [start(any_jdk.java("-XX:+DisableAttachMechanism", "Split", 600)) for _ in range(3)]
    collector = start([harness.ASPROF, "record", "--java", "agent", "-p",
                       ",".join(str(jvm.pid) for jvm in jvms)], ready=None)
    text = collector.expect(r"asprof-sys: Split \(pid \d+\): (.*)")[1]
    wait_until(lambda: sum(each["reason"] == text for each in harness.info()["processes"]) == 3,
               "all are declined")
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0
    assert collector.output.count(text) == 2 and f"3 processes in all: {text}\n" in collector.output
