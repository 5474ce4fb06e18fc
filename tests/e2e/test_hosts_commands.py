"""list, check, and recording in the background."""

import os
import re
import time
from pathlib import Path

import pytest

import harness
from agent_harness import assert_unharmed, wait_until
from harness import Stacks, asprof, collapsed
from namespace import recorder_pid, words
from recorder import KNOWN_CALLS, now

pytest_plugins = ["namespace"]

SPIN = words("exec", KNOWN_CALLS, "spin", 600)


def report(host, command):
    host.run(f"asprof-sys {command} -f out.collapsed")
    return Stacks.parse(Path("out.collapsed").read_text())


def start_recorder(host, options):
    return recorder_pid(host.run(f"asprof-sys start {options}"))


def test_the_events_that_list_offers_record_and_the_absent_ones_do_not(root, any_jdk):
    present, _, absent = asprof("list", "--events").stdout.partition("ABSENT EVENT")
    present, absent = (re.findall(r"^([a-z-]+) ", text, re.MULTILINE) for text in (present, absent))
    assert {"cpu", "wall", "page-faults"} <= set(present)
    assert "cycles" in present + absent
    for first in range(0, len(present), 5):
        asprof("record", "-e", ",".join(present[first:first + 5]), "--",
               *any_jdk.java("-version"))
    for event in absent:
        assert event in asprof("record", "-e", event, "--", "true", status=1).stderr


def test_tracepoints_are_listed_as_tracefs_has_them(host):
    listed = host.run("asprof-sys list --tracepoints").split()
    known = host.run("mount -t tracefs none /mnt; cat /mnt/available_events").split()
    assert listed == sorted(known)


def test_a_jvm_without_counters_is_named_however_it_got_its_main_class(host, any_jdk):
    java = any_jdk.tool("java")
    host.run(words(any_jdk.tool("jar"), "cfe", "app.jar", "Split", "-C", harness.WORKLOADS,
                   "Split.class"))
    Path("main").write_text(f"-XX:+PerfDisableSharedMem -cp '{harness.WORKLOADS}' Split")
    Path("jar").write_text("-jar app.jar")
    in_file = host.start(words("exec", java, "@main", 600))
    host.start(words("exec", "env", "JDK_JAVA_OPTIONS=-XX:-UsePerfData", java, "@jar", 600))
    host.run("rm main jar")
    rows = host.run("asprof-sys list --jvms").splitlines()[1:]
    assert [row.split()[1] for row in rows] == ["Split", "app.jar"]
    assert f"Split (pid {in_file}) can be sampled" in host.run("asprof-sys check -p Split")


def test_list_shows_a_hostile_name_as_text(host, any_jdk):
    host.run(words(any_jdk.tool("jar"), "cfe", "a\x1b[2Jb.jar", "Split", "-C", harness.WORKLOADS,
                   "Split.class"))
    host.start(words("exec", any_jdk.tool("java"), "-jar", "a\x1b[2Jb.jar", 600))
    assert r" a\x1b[2Jb.jar " in host.run("asprof-sys list --jvms")


@pytest.mark.parametrize("flags, finding", [
    ((), "ok +agent"), (("-XX:+DisableAttachMechanism",), "limited +agent .*-agentpath")])
def test_check_tells_whether_the_agent_and_the_walker_will_work(root, start, any_jdk, flags,
                                                                finding):
    jvm = start(any_jdk.java(*flags, "Split", 600))
    output = asprof("check", "-p", jvm.pid).stdout
    assert re.search(f"^{finding}", output, re.MULTILINE)
    assert re.search("^ok +walker", output, re.MULTILINE)
    assert "asprof" not in Path(f"/proc/{jvm.pid}/maps").read_text()
    assert_unharmed(jvm)


def test_check_fails_for_a_pid_that_does_not_exist(host):
    assert re.search("FAILS +process .*no process has pid 999",
                     host.run("asprof-sys check -p 999", status=1))


def test_dump_is_up_to_date_and_both_dump_and_stop_can_be_repeated(host, on_cpu):
    recorder = start_recorder(host, "-i 2ms")
    assert re.search(rf"default: running for .* as pid {recorder}\n", host.run("asprof-sys status"))
    for seconds in (0.2, 0.4):
        host.run(words(KNOWN_CALLS, "spin", 0.2))
        dumped = report(host, "dump -p known_calls")
        assert dumped.total() * 2e-3 == on_cpu(seconds, rel=0.15)
    assert "warning" not in host.run("asprof-sys dump")

    output = host.run("asprof-sys stop")
    assert "Recorded " in output and "inner_spin" in output
    assert "default: ended after" in host.run("asprof-sys status")
    assert report(host, "stop -I outer_light") == collapsed("-I", "outer_light")
    assert report(host, "dump --reverse") == collapsed("--reverse")


def test_start_returns_the_error_and_keeps_the_earlier_recording(host):
    host.run(f"asprof-sys start -- {words(KNOWN_CALLS, 'spin', 0.1)} >/dev/null; "
             "until asprof-sys status | grep -q ended; do sleep 0.05; done")
    earlier = report(host, "dump")
    assert "cannot run ./absent" in host.run("asprof-sys start -- ./absent", status=1)
    assert "absent/a.data" in host.run("asprof-sys start -f absent/a.data", status=1)
    assert "needs a file" in host.run("asprof-sys start -o flat", status=2)
    assert "is no name" in host.run("asprof-sys start --name ../x", status=2)
    assert report(host, "dump") == earlier and earlier


def test_names_tell_recordings_apart_and_a_mistake_stops_none(host):
    assert "'asprof-sys start' begins one" in host.run("asprof-sys stop", status=1)
    host.run("asprof-sys start --name a; asprof-sys start --name b")
    assert "running already" in host.run("asprof-sys start --name a", status=1)
    assert "one of: a, b" in host.run("asprof-sys stop", status=1)
    host.run("asprof-sys stop --name a -o nonsense", status=2)
    host.run("asprof-sys stop --name a -f absent/a.html", status=1)
    host.run("(cd /; asprof-sys stop --name b)")
    assert re.findall(r"^(\w): (\w+)", host.run("asprof-sys status"), re.MULTILINE) == [
        ("a", "running"), ("b", "ended")]
    assert sorted(map(str, Path().glob("*.data"))) == ["asprof-a.data", "asprof-b.data"]


def test_stop_after_a_kill_reports_and_spares_the_pids_next_owner(host):
    target = host.start(SPIN)
    recorder = start_recorder(host, f"-p {target}")
    host.use_cpu(target, 0.1)
    before = report(host, "dump")
    host.run(f"kill -9 {recorder}; while [ -e /proc/{recorder} ]; do sleep 0.02; done")
    assert host.run(f"echo {recorder - 1} >/proc/sys/kernel/ns_last_pid; "
                    "sleep 600 & echo $!") == f"{recorder}\n"
    assert "default: killed" in host.run("asprof-sys status")
    assert "was killed" in host.run("asprof-sys stop")
    assert report(host, "stop").total() >= before.total() > 0
    assert host.run(f"grep State /proc/{recorder}/status").split()[1] in "RSD"


def test_stop_leaves_a_started_command_running(host):
    host.run(f"asprof-sys start -- sh -c {words(f'echo $$ >pid; {SPIN}')} >command.out")
    wait_until(lambda: "ready" in Path("command.out").read_text(), "the command has printed")
    pid = int(Path("pid").read_text())
    host.use_cpu(pid, 0.1)
    assert report(host, "stop").share("inner_spin") > 0.5
    host.use_cpu(pid, 0.1)


def test_the_recorders_messages_reach_status_and_stop(host):
    pid = host.start(SPIN)
    host.run("mkdir small; mount -t tmpfs -o size=8k none small; "
             f"asprof-sys start -p {pid} -i 100us -f small/a.data")
    wait_until(lambda: "failed after" in host.run("sleep 0.2; asprof-sys status"), "it has failed")
    assert "can be read" in host.run("asprof-sys status")
    output = host.run("asprof-sys stop", status=1)
    assert "can be read" in output and "inner_spin" in output


@pytest.mark.threaded
def test_dump_and_stop_cover_every_file_of_a_loop_and_no_others(host):
    pid = host.start(SPIN)
    host.run(f"asprof-sys record -p {pid} -d 0.2 -f asprof-20200101-000000.data")
    begin = now()
    start_recorder(host, f"-p {pid} -i 2ms --loop 1s")
    time.sleep(2)
    dumped = report(host, "dump")
    stopped = report(host, "stop")
    files = sorted(Path().glob("asprof-*.data"))
    assert len(files) >= 4
    assert stopped == collapsed(*files, "--from", begin)
    assert collapsed(*files[1:3]).total() <= dumped.total() <= stopped.total()


def test_dump_never_shows_a_later_recording_of_the_same_file_name(host):
    pid = host.start(SPIN)
    start_recorder(host, f"-p {pid}")
    host.use_cpu(pid, 0.1)
    own = report(host, "stop")
    host.run("asprof-sys record -- true")
    assert report(host, "dump") == own
    host.run("asprof-sys record -- true; asprof-sys record -- true")
    assert "replaced or deleted" in host.run("asprof-sys dump", status=1)


@pytest.mark.parametrize("setup", ["mkdir -m 777 run", "mkdir -m 700 run; chown 65534 run",
                                   "mkdir -m 700 real; ln -s real run"])
def test_a_run_folder_that_others_control_is_refused(host, setup):
    host.run(setup)
    assert "ASPROF_RUN_DIR" in host.run("asprof-sys start", status=1)
    assert not os.listdir("run")


def test_a_recorder_without_standard_descriptors_writes_no_message_into_its_files(host):
    pid = host.start(SPIN)
    host.run(f"asprof-sys record -p {pid} -d 0.2 -f plain.data <&- >&- 2>&-")
    assert not harness.info("plain.data")["warnings"]
    host.run(f"asprof-sys start -p {pid} <&- >&- 2>&-")
    host.use_cpu(pid, 0.1)
    assert report(host, "stop").share("inner_spin") > 0.5


def test_output_that_cannot_be_written_is_a_failure(host):
    assert "No space left" in host.run("asprof-sys list --jvms >/dev/full", status=1)
