"""Targets whose first thread has ended, or whose code no longer lies where its file was mapped."""

import re
import shutil
from pathlib import Path

import pytest

import enough
import harness
from agent_harness import java_process, maps, use_cpu, wait_until
from harness import WORKLOADS, asprof, collapsed, info
from recorder import now, recording

pytestmark = pytest.mark.usefixtures("root")

LIBRARY = harness.BUILD / "symbols/library-full.so"
WORK = ("serve", "library_run", "hidden_work")
PROBE = ("-e", "uprobe:library:library_run")


@pytest.fixture
def target(start):
    """Only the mapped file can name the library's code, since it is deleted."""
    library = Path(shutil.copy(LIBRARY, "library.so")).resolve()
    process = start([WORKLOADS / "shifting", library])
    library.unlink()
    return process


def tell(target, command):
    target.send(command)
    target.expect("done")


def await_first_threads_end(process):
    wait_until(lambda: not Path(f"/proc/{process.pid}/maps").read_text(), "its first thread ends")


def has_samples(*options):
    return bool(asprof("report", "-o", "collapsed", *options, status=None).stdout)


def record_stacks(process, *options):
    for take in enough.takes():
        with recording(process, "-i", "1ms", *options):
            use_cpu(process, 0.15 * take.scale)
        stacks = collapsed()
        take.needs(stacks.total(), 50)
    return stacks


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_process_whose_first_thread_has_ended_is_named_and_walked(target, sampler):
    tell(target, "leave")
    await_first_threads_end(target)
    stacks = record_stacks(target, "--sampler", sampler)
    assert stacks.share("start_thread", *WORK) > 0.9, stacks.most_common(4)
    assert [each["name"] for each in info()["processes"]] == ["shifting"]


def test_a_jvm_whose_first_thread_has_ended_is_found_walked_and_given_the_agent(start, any_jdk):
    jvm = start([WORKLOADS / "embedding", any_jdk.libjvm(), WORKLOADS, "leaves"])
    await_first_threads_end(jvm)
    assert re.search(r"ok .*it is safe to load", asprof("check", "-p", jvm.pid, status=None).stdout)
    for mode in ("outside", "agent"):
        with recording(jvm, "-i", "1ms", "--java", mode, ready=lambda: any(
                each["java"] == mode for each in info()["processes"])):
            wait_until(lambda: has_samples("-I", "Split.main"), "there are Java stacks")
            wait_until(lambda: mode == "outside" or info()["java_stacks"]["agreed"],
                       "the agent answers")
        assert java_process()["java"] == mode
        assert collapsed("--thread", "main").share("Split.main", "Split.spin") > 0.9
    assert jvm.alive() and "Full thread dump" not in jvm.kill()


def test_a_uprobe_outlives_the_threads_that_it_was_set_on(target):
    def await_hits_on_the_newest_thread():
        tid = list(Path(f"/proc/{target.pid}/task").iterdir())[-1].name
        wait_until(lambda: has_samples("--filter", tid), f"thread {tid} has hits")

    with recording(target, *PROBE) as collector:
        await_hits_on_the_newest_thread()
        for _ in range(2):
            threads = set(Path(f"/proc/{target.pid}/task").iterdir())
            tell(target, "leave")
            wait_until(lambda: set(Path(f"/proc/{target.pid}/task").iterdir()) - threads,
                       "the next thread runs")
            await_hits_on_the_newest_thread()
    assert "the calls in between are missing" in collector.output
    assert collapsed().share("serve", "library_run") == 1


@pytest.mark.parametrize("command, words", [("unprotect", "has made writable"),
                                            ("move", "runs from a copy of its file")])
def test_a_uprobe_that_the_kernel_will_not_set_is_refused(target, command, words):
    tell(target, command)
    result = asprof("record", "-p", target.pid, *PROBE, "-d", 20, status=1)
    assert re.search(f"library_run .*{words}", result.stderr)


def test_a_breakpoint_that_another_tool_removes_is_told(target):
    with recording(target, *PROBE) as collector:
        wait_until(has_samples, "there are hits")
        tell(target, "unprotect")
        tell(target, "restore")
    assert re.search(r"later calls of shifting \(pid \d+\) are missing", collector.output)


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("command, leaf", [("move", "hidden_work"),
                                           ("replace", r"\[generated code\]")])
def test_anonymous_code_has_its_librarys_names_only_if_it_is_a_copy(target, when, command, leaf):
    if when == "before":
        tell(target, command)
    with recording(target, "-i", "1ms"):
        wait_until(has_samples, "the mappings have been read")
        if when == "during":
            tell(target, command)
        since = ("--from", now())
        wait_until(lambda: has_samples(*since) and collapsed(*since).total() > 50, "it has run")
    stacks = collapsed(*since)
    assert stacks.share(leaf) > 0.9, stacks.most_common(4)
    assert command != "move" or stacks.share("_start", *WORK) > 0.9


def test_node_has_its_names_with_its_code_in_huge_pages(start):
    node = [harness.need_program("node"), "--use-largepages=on", "-e"]
    work = "JSON.parse(JSON.stringify(process.versions))"
    running = start([*node, f"console.log('ready'); for (;;) {work}"])
    if not re.search(r"r-xp .*node\n\S+ r-xp 0+ 00:00 0 *\n", maps(running.pid)):
        pytest.skip("this node, or this kernel, does not move code to huge pages")
    attached = record_stacks(running)
    running.kill()
    asprof("record", "-i", "1ms", "--", *node, f"for (let i = 0; i < 80000; i++) {work}")
    for stacks in (attached, collapsed()):
        assert stacks.share("_start", "node::Start", ".*Json(Parser|Stringifier).*") > 0.3


def test_node_is_not_probed_before_it_may_have_copied_its_code(strace):
    """strace holds it up, so that a breakpoint would be there in time to be copied."""
    result = asprof("record", "-e", "uprobe:node:uv_run", "--", strace, "-o", "/dev/null", "-e",
                    "trace=mprotect", "-e", "inject=mprotect:delay_exit=300000:when=1",
                    harness.need_program("node"), "--use-largepages=on", "-e",
                    "setTimeout(() => console.log('unharmed'), 500)", status=None)
    assert result.stdout == "unharmed\n", result.stderr
