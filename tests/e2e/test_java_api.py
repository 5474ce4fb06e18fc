"""asprof.Profiler, which records its own JVM."""

import re
import shutil
import time
from pathlib import Path

import pytest

import tagged
from agent_harness import use_cpu, wait_until
from harness import ASPROF, asprof, collapsed, find_jdk
from recorder import AS_NOBODY, now
from tagged import JAR, assert_three_to_one, await_requests, requests


class Driven:
    def __init__(self, process):
        self.process = process

    def __call__(self, line, answer="ok"):
        """Returns what the JVM printed for that call."""
        first = len(self.process.output)
        self.process.send(line)
        said = self.process.expect("ok$|failed$")
        text = self.process.output[first:said.start()]
        assert said[0].strip() == answer, text
        return text


@pytest.fixture
def driven(start, tmp_path, monkeypatch):
    """Its recorder ends with it."""
    monkeypatch.setenv("ASPROF_RUN_DIR", str(tmp_path / "run"))
    Path("temporary").mkdir()

    def start_driven(jdk, *flags, jar=JAR, **options):
        command = tagged.command(jdk, "-Djava.io.tmpdir=temporary", *flags, "Driven", jar=jar)
        return Driven(start(command, **options))
    return start_driven


@pytest.mark.quick
@pytest.mark.parametrize("version, kind", [(8, "platform"), (25, "virtual")])
def test_a_program_records_its_tagged_work_without_its_warm_up(version, kind, driven, root):
    call = driven(find_jdk(version), f"-Dasprof.command='{ASPROF}'")
    call("warm")
    call(f"work {kind}")
    call("start -i 200us -f 'own recording.data'")
    known = await_requests("own recording.data")
    assert "endpoint, on " in call("stop")
    assert_three_to_one(requests("own recording.data", "--from", known))
    assert not collapsed("own recording.data").holding("Driven.obey", "Tagged.spin")
    assert list(Path("temporary").iterdir()) == []


def test_a_dump_returns_its_report_and_the_recording_goes_on(any_jdk, driven, root):
    call = driven(any_jdk)
    assert "call Profiler.start first" in call("dump", "failed")
    assert "--no-such" in call("start --no-such", "failed")
    call("work platform")
    call("start")
    assert "already" in call("start", "failed")
    assert f"java-{call.process.pid}: running" in asprof("status").stdout
    earlier = int(re.search(r'"samples": (\d+)', call("dump --json"))[1])
    use_cpu(call.process, 0.1)
    call("stop -f later.collapsed")
    assert collapsed("later.collapsed").total() > earlier > 0
    assert "closed by the thread that set it" in call("misuse")


def test_only_threads_that_are_added_have_samples_and_only_meanwhile(any_jdk, driven, root):
    call = driven(any_jdk)
    for line in "allocator busy", "allocator other", "sleeper idle", "add busy":
        call(line)
    call("start -e cpu,alloc --wall 10ms -f asprof.data")
    wait_until(lambda: "[busy]" in asprof("report", "-e", "alloc", "--pools").stdout,
               "the agent is at work")
    before = time.monotonic()
    call("add idle")
    added = time.monotonic()
    time.sleep(0.3)
    removing = time.monotonic()
    call("remove idle")
    after = time.monotonic()
    call("remove busy")
    end = now()
    time.sleep(0.2)
    call("stop")
    stacks = {event: collapsed("-e", event, "--pools") for event in ("cpu", "alloc", "wall")}
    assert {event: {stack[0] for stack in each} - {"[lost]"} for event, each in stacks.items()} == {
        "cpu": {"[busy]"}, "alloc": {"[busy]"}, "wall": {"[busy]", "[idle]"}}
    ticks = stacks["wall"].holding(r"\[idle]").total()
    assert 100 * (removing - added) - 1 <= ticks <= 100 * (after - before) + 1
    assert "leave no samples" in asprof("report", "--from", end, "-X", "[lost]", status=1).stderr


def test_a_missing_program_is_named_with_the_remedy(any_jdk, driven, tmp_path):
    call = driven(any_jdk, jar=shutil.copy(JAR, tmp_path), env={"PATH": str(tmp_path)})
    said = call("start", "failed")
    assert "IllegalStateException" in said and "install asprof-sys, or give its path" in said
    assert list(Path("temporary").iterdir()) == []


def test_a_program_that_may_not_record_says_why(any_jdk, start, users_folder):
    for path in JAR, *tagged.TAGS.glob("*.class"):
        shutil.copy(path, users_folder)
    call = Driven(start([*AS_NOBODY, any_jdk.tool("java"), "-XX:-UsePerfData", "-cp",
                         "asprof-sys.jar:.", "Driven"],
                        env={"ASPROF_RUN_DIR": str(users_folder / "run")}))
    assert "needs root" in call("start --sampler bpf", "failed")
