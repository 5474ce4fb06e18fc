"""What reports on deep, varied stacks take, and what happens past the limit."""

import random
import resource
import subprocess
from pathlib import Path

import pytest

import limits
from harness import ASPROF, asprof, run
from synthetic import MS, START, Sample, write_recording

SEGMENTS, STACKS_EACH, DEPTH = 8, 340, 1500
# Random paths through four functions part near the root, so nearly all frames are distinct.
FRAMES = SEGMENTS * STACKS_EACH * DEPTH


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    path, noise = tmp_path_factory.mktemp("deep") / "deep.data", random.Random(1)
    path.write_bytes(b"".join([
        Path(write_recording([Sample(noise.choices("abcd", k=DEPTH), time=START + i * MS)
                              for i in range(STACKS_EACH)], path)).read_bytes()
        for _ in range(SEGMENTS)]))
    return path


def peak_bytes(*arguments):
    """A child of this process would inherit its peak, so `time` starts the program."""
    subprocess.run(["/usr/bin/time", "-f%M", "-o", "peak", ASPROF, *arguments], check=True,
                   stdout=subprocess.DEVNULL)
    return int(Path("peak").read_text()) * 1024


@pytest.mark.parametrize("options", [
    "summary", "top-down", "flat --reverse", "traces=10", "collapsed", "flamegraph",
    "svg --minwidth 0.1", "pprof", "jfr"])
def test_a_report_takes_at_most_14_bytes_for_each_distinct_frame(deep, options):
    fixed_bytes = (56 if options == "jfr" else 8) << 20
    assert peak_bytes("report", deep, "-o", *options.split()) < fixed_bytes + 14 * FRAMES


@pytest.mark.parametrize("command", [["report", "-f", "out.html"], ["info"]], ids=lambda c: c[0])
def test_past_the_limit_comes_one_line_with_a_remedy_and_no_file(deep, command):
    result = asprof(*command, deep, "--memory", "32m", status=1)
    assert result.stderr == ("asprof-sys: the stacks of the input need more than the 32 MB that "
                             "--memory allows; report on fewer files at once, or raise --memory\n")
    assert not result.stdout and not list(Path().iterdir())


def test_a_ulimit_is_named_as_the_cause(deep):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (40 << 20, 40 << 20))
    assert "40 MB that ulimit allows" in run([ASPROF, "report", deep], status=1,
                                             preexec_fn=limit).stderr


def test_record_waits_for_its_command_after_a_report_that_was_too_large(deep, start):
    if b"__asan_init" in ASPROF.read_bytes():
        pytest.skip("a sanitized build needs more memory than this for itself")
    Path("deep.data").write_bytes(deep.read_bytes())
    script = ("until [ -e asprof.data ]; do sleep 0.01; done; mv deep.data asprof.data; "
              "read go; sleep 0.2; touch ended")
    with limits.cgroup("memory", 48 << 20) as group:
        collector = start(group.command([ASPROF, "record", "-d", "1", "-f", "out.html", "--",
                                         "sh", "-c", script]), ready=None)
        collector.expect("asprof-sys: the stacks of the input need more")
        collector.send()
        assert collector.popen.wait() == 1 and Path("ended").exists()
