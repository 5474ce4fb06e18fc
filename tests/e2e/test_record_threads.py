"""Threads while recording: their names, and choosing among them."""

import re
import time

import pytest

from agent_harness import use_cpu
from enough import takes
from harness import collapsed
from recorder import now, recording

pytestmark = pytest.mark.usefixtures("root")


def thread_names(*options):
    return {re.fullmatch(r"\[(.*) tid=\d+\]", stack[0])[1] for stack in collapsed("-t", *options)}


def test_a_thread_renamed_for_each_task_has_the_name_of_the_samples_time(jdk, start):
    jvm = start(jdk.java("Renaming"))
    for take in takes():
        with recording(jvm, "--java", "outside", "-i", "1ms"):
            # The sampler can copy names once the collector has read the JVM's layout.
            use_cpu(jvm, 0.3)
            begin = now()
            use_cpu(jvm, 0.5 * take.scale)
        stacks = collapsed("-t", "--from", begin)
        for task in ("odd", "even"):
            working = stacks.holding(f"Renaming.{task}")
            if take.needs(working.total(), 101):
                assert working.share(rf"\[request-handler-of-the-shop: {task} tid=\d+\]") == 1


def test_a_thread_that_has_a_wanted_name_by_turns_is_not_silenced(any_jdk, start):
    jvm = start(any_jdk.java("Renaming"))
    with recording(jvm, "--java", "outside", "-i", "1ms", "--thread", "*: odd"):
        use_cpu(jvm, 0.3)
        begin, before = now(), jvm.cpu_seconds()
        use_cpu(jvm, 1)
        end, used = now(), jvm.cpu_seconds() - before
    odd = collapsed("--total", "--from", begin, "--to", end).holding("Renaming.odd")
    assert odd.total() / 1e9 == pytest.approx(used / 2, rel=0.2)


def test_an_unwanted_thread_that_was_only_seen_running_is_left_out_of_wall(any_jdk, start):
    jvm = start(any_jdk.java("AgentChurn", 0))
    for take in takes():
        with recording(jvm, "-e", "wall", "-i", "2ms", "--thread", "main"):
            use_cpu(jvm, 1.5 * take.scale)
        take.needs(collapsed().total(), 1)
    assert thread_names() == {"main"}


@pytest.mark.parametrize("sampler, event", [("bpf", "cpu"), ("bpf", "wall"), ("perf", "cpu")])
def test_only_chosen_threads_are_recorded(any_jdk, start, sampler, event):
    name = "reader of zeros, with a long name"
    jvm = start(any_jdk.java("ZeroReader"))
    with recording(jvm, "--sampler", sampler, "-e", event, "--thread", "*a long name"):
        jvm.send()
        jvm.expect("done")
    assert thread_names() == {name}

    [tid] = {re.search(r"tid=(\d+)", stack[0])[1] for stack in collapsed("-t")}
    for take in takes():
        with recording(jvm, "--sampler", sampler, "-e", event, "--filter", tid, path="ids.data"):
            time.sleep(0.2 * take.scale)
        names = thread_names("ids.data")
        if take.needs(len(names), 1, "threads"):
            assert names == {name}
