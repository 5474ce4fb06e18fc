"""`record --capture` keeps all that is needed to repeat a recording's walks."""

import os
import re
import stat
from collections import Counter
from pathlib import Path

import pytest

import agent_harness
import harness
from enough import takes
from recorder import recording

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("root")]


def own_frames(stack):
    return tuple(frame for frame in stack if frame.startswith("DeepRecursion."))


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def test_a_capture_replays_the_recordings_stacks_without_the_jvm(any_jdk, start):
    for take in takes():
        jvm = start(any_jdk.java("-Xint", "DeepRecursion", 20))
        with recording(jvm, "--java", "outside", "-i", "1ms", "--capture", "walks.replay"):
            agent_harness.use_cpu(jvm, 0.3 * take.scale)
        jvm.kill()
        lines = harness.run([harness.BUILD / "print_replay", "walks.replay"]).stdout.splitlines()
        replayed = Counter(own_frames(line.split(";")) for line in lines
                           if line.startswith("DeepRecursion.main"))
        take.needs(sum(count for stack, count in replayed.items() if len(stack) == 22), 100)
    assert stat.S_IMODE(os.stat("walks.replay").st_mode) == 0o600

    recorded = Counter()
    for stack, count in harness.collapsed("--lines").holding("DeepRecursion.main.*").items():
        recorded[own_frames(stack)] += count
    assert set(replayed) == set(recorded)
    # A snapshot counts for several samples if the sampler had to thin them out.
    assert replayed <= recorded


@pytest.mark.parametrize("version", [8, 11, 17])
def test_the_walker_finds_the_sweepers_count_where_nm_does(version, start):
    name = "_ZN14NMethodSweeper11_traversalsE"
    jvm = start(harness.find_jdk(version).java("-Xint", "DeepRecursion", 20))
    with recording(jvm, "--java", "outside", "-i", "1ms", "--capture", "walks.replay"):
        agent_harness.use_cpu(jvm, 0.1)
    base, library = re.search(r"^(\w+)-.* (/.*/libjvm\.so)$", agent_harness.maps(jvm.pid),
                              re.MULTILINE).groups()
    symbols = harness.run(["nm", "--print-size", library]).stdout
    offset, size = re.search(rf"^(\w+) (\w+) \w {name}$", symbols, re.MULTILINE).groups()
    assert int(size, 16) == 8

    harness.run([harness.need_program("zstd"), "-d", "walks.replay", "-o", "plain"])
    address = int(base, 16) + int(offset, 16)
    assert varint(address) + name.encode() in Path("plain").read_bytes()


@pytest.mark.parametrize("options, status, message", [
    (["--", "true"], 2, "needs one JVM"),
    (["-p", os.getpid(), "--java", "off"], 2, "needs the walker"),
    (["-p", os.getpid(), "--capture", "asprof.data"], 2, "would overwrite the recording"),
    (["-p", os.getpid(), "-d", "100ms"], 1, "no sample of a JVM"),
])
def test_an_impossible_capture_is_explained_and_spares_the_earlier_file(options, status, message):
    Path("walks.replay").write_text("earlier")
    result = harness.asprof("record", "--capture", "walks.replay", *options, status=status)
    assert message in result.stderr
    assert Path("walks.replay").read_text() == "earlier"
