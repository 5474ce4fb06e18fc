"""Stacks of more than 256 KB, or of more frames than are kept, still have their root."""

import time

import pytest

import harness
from agent_harness import use_cpu
from enough import takes
from harness import collapsed
from recorder import agent_recording, recording
from thread_dumps import dump, frames, named

pytestmark = pytest.mark.usefixtures("root")

GAP = "[frames left out]"
DESCEND = "DeepRecursion.descend"
INTO_NATIVE = ("LargeFrame.main", "LargeFrame.enter", "Java_LargeFrame_enter", "with_large_frame")
both_sources = pytest.mark.parametrize("record", [recording, agent_recording],
                                       ids=["default", "agent"])


def profile(record, jvm, seconds, *options):
    with record(jvm, *options):
        use_cpu(jvm, seconds)
    return collapsed()


def is_whole(stack):
    return not stack[0].startswith("[")


def recursion(jdk, depth, *flags):
    return jdk.java("-Xint", *flags, "DeepRecursion", depth)


@pytest.mark.checkered
@both_sources
def test_a_native_frame_of_320_kb_hides_nothing(jdk, start, record):
    jvm = start(jdk.java("LargeFrame"))
    for take in takes():
        stacks = profile(record, jvm, 0.4 * take.scale, "-i", "4ms")
        for leaf in "compute", "LargeFrame.back":
            found = stacks.holding(leaf)
            # Where the ring had no room for all, the Java frames were copied by themselves.
            exact = found.where(lambda stack: is_whole(stack) and "[unknown" not in "".join(stack))
            assert all(stack[:4] == INTO_NATIVE for stack in exact), exact
            take.needs(exact.total(), max(15, 0.9 * found.total()), f"whole stacks in {leaf}")


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_thread_that_sleeps_below_a_large_frame_is_whole(any_jdk, start, sampler):
    jvm = start(any_jdk.java("LargeFrame"))
    for take in takes():
        with recording(jvm, "-e", "wall", "-i", "5ms", "--sampler", sampler):
            time.sleep(0.5 * take.scale)
        asleep = collapsed().holding("usleep")
        take.needs(asleep.holding(*INTO_NATIVE).total(), max(5, 0.9 * asleep.total()))


@both_sources
def test_deep_recursion_keeps_its_root_and_its_leaf_around_a_marker(any_jdk, start, record):
    jvm = start(recursion(any_jdk, 4000))
    for take in takes():
        stacks = profile(record, jvm, 0.4 * take.scale).holding("DeepRecursion.spin")
        whole = stacks.where(is_whole)
        for stack in whole:
            # The JVM's own frames above the leaf take their room from the recursion.
            user = tuple(frame for frame in stack if not frame.endswith("_[k]"))
            leaf = user.index("DeepRecursion.spin")
            assert user[:leaf] == ("DeepRecursion.main", *[DESCEND] * 127, GAP,
                                   *[DESCEND] * (leaf - 129))
            assert leaf == 2047 or (len(user) >= 2048 and leaf > 2000)
        assert harness.info("asprof.data")["truncated"] >= whole.total()
        assert not whole or "every stack is whole" not in harness.asprof("report").stdout
        take.needs(whole.total(), max(20, 0.8 * stacks.total()), "stacks with their root")
    main = frames(named(dump(jvm.pid), "main"))
    assert main[0] == "DeepRecursion.main" and len(main) > 2000


def test_with_room_for_them_all_frames_of_a_large_stack_are_there(any_jdk, start):
    jvm = start(recursion(any_jdk, 4000))
    for take in takes():
        stacks = profile(recording, jvm, 0.2 * take.scale, "-j", 5000).holding("DeepRecursion.spin")
        whole = stacks.where(is_whole)
        assert all(stack.count(DESCEND) == 4000 and GAP not in stack for stack in whole)
        take.needs(whole.total(), 10)


@pytest.mark.parametrize("depth, options", [(40000, []), (4000, ["-j", 100])],
                         ids=["beyond 2 MB", "a small depth"])
def test_a_stack_that_is_not_followed_to_its_root_says_so(any_jdk, start, depth, options):
    jvm = start(recursion(any_jdk, depth, "-Xss8m"))
    for take in takes():
        stacks = profile(recording, jvm, 0.2 * take.scale, *options).holding("DeepRecursion.spin")
        assert stacks.where(is_whole).total() == 0
        take.needs(stacks.holding(r"\[truncated\]", DESCEND).total(), 10)
