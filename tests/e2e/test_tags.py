"""Tags of the Java API, in recordings that are started from outside."""

import time

import pytest

import tagged
from agent_harness import is_serving, use_cpu, wait_until
from harness import collapsed, find_jdk, info
from recorder import now, recording
from tagged import assert_three_to_one, await_requests, has_tags, requests

pytestmark = pytest.mark.usefixtures("root")


def lacking():
    return info().get("lacking_tags_by_cause", {})


def record_work(jvm):
    """The requests from when the tags were first read. Each before that is counted."""
    with recording(jvm, "-i", "200us"):
        known = await_requests()
    assert requests().holding(r"\[no endpoint]").total() <= sum(lacking().values())
    return requests("--from", known)


@pytest.mark.quick
def test_work_on_a_platform_thread_reads_as_it_was_tagged(jdk, start):
    jvm = start(tagged.command(jdk, "Tagged", "platform", "work"))
    assert_three_to_one(record_work(jvm))
    assert not is_serving(jvm.pid)
    assert {stack[0] for stack in collapsed("--by-tag", "tenant", "--tag", "endpoint=/pay")} == {
        "[tenant=Zoë €0]"}


@pytest.mark.parametrize("version, flags", [
    (21, ""), (25, "-XX:+UseZGC"), (25, "-XX:+UseShenandoahGC -XX:+UseCompactObjectHeaders")])
def test_tags_follow_virtual_threads(version, flags, start):
    jvm = start(tagged.command(find_jdk(version), *flags.split(), "Tagged", "virtual", "work"))
    assert_three_to_one(record_work(jvm))


def test_a_tag_that_is_set_while_zgc_moves_the_threads_tags_is_not_missed(start):
    """The interpreter can be stopped between any two steps of setting it."""
    jvm = start(tagged.command(find_jdk(25), "-XX:+UseZGC", "-Xint", "Tagged", "platform",
                               "collect"))

    def paid():
        time.sleep(0.5)
        return collapsed("--by-tag", "query").holding("Tagged.pay")

    with recording(jvm, "-i", "100us"):
        wait_until(lambda: paid().holding(r"\[query=x+]").total() > 20000, "there are enough",
                   timeout=150)
    assert not paid().holding(r"\[query=outer]")


def test_a_first_tag_amid_a_recording_is_noticed(any_jdk, start):
    jvm = start(tagged.command(any_jdk, "Tagged", "platform", "late"))
    with recording(jvm, "-i", "1ms"):
        use_cpu(jvm, 0.3)
        jvm.send()
        wait_until(has_tags, "tags are read")
        known = now()
        use_cpu(jvm, 0.3)
    assert requests("--from", known).share(r"\[endpoint=.*") > 0.99


@pytest.mark.parametrize("kind, mode, event", [
    ("platform", "sleep", "wall"), ("virtual", "sleep", "wall"), ("platform", "lock", "lock"),
    ("virtual", "lock", "lock")])
def test_threads_that_wait_all_the_time_have_their_tags(kind, mode, event, start):
    jvm = start(tagged.command(find_jdk(21), "Tagged", kind, mode))
    with recording(jvm, "-e", event, "--java", "outside"):
        wait_until(has_tags, "tags are read")
        time.sleep(0.5)
    assert_three_to_one(requests("--total"))


def test_virtual_threads_that_wait_equally_long_get_equal_ticks(start):
    jvm = start(tagged.command(find_jdk(21), "Tagged", "virtual", "sleep"))
    with recording(jvm, "-e", "wall", "--java", "outside"):
        wait_until(lambda: collapsed().holding("Tagged.pay").total() > 40, "there are enough")
    stacks = collapsed()
    assert stacks.holding("Tagged.cart").total() == 3 * stacks.holding("Tagged.pay").total()


def test_tags_beyond_the_limits_are_cut_and_counted(any_jdk, start):
    jvm = start(tagged.command(any_jdk, "Tagged", "platform", "flood"))
    with recording(jvm, "-i", "1ms"):
        wait_until(has_tags, "tags are read")
        use_cpu(jvm, 0.3)
    full = collapsed("--by-tag", "key11", "--tag", "key4=*").holding("Tagged.cart")
    assert {stack[0] for stack in full} == {f"[key11={'€' * 125}...]"}
    assert lacking()["too many at once"] >= full.total()
    working = collapsed("--by-tag", "key3").holding("Tagged.(cart|untagged)")
    assert {stack[0] for stack in working} == {"[no key3]"}


def test_the_perf_sampler_says_that_it_has_no_tags(any_jdk, start):
    jvm = start(tagged.command(any_jdk, "Tagged", "platform", "work"))
    with recording(jvm, "--sampler", "perf") as collector:
        collector.expect(".*its samples lack their tags: those need the BPF sampler")
    assert not has_tags()
