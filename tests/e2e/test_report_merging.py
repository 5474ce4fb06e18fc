"""A large profile drops the lines and tiers that no output shows, and keeps those that one does."""

import collections
import random
from pathlib import Path

import pytest

from harness import asprof
from synthetic import C1, COMPILED, INLINED, INTERPRETED, MS, START, Sample, java, write_recording

ANNOTATIONS = {INTERPRETED: "_[0]", C1: "_[1]", COMPILED: "_[j]", INLINED: "_[i]"}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its path and its stacks, which have twice the frames from which merging begins."""
    noise = random.Random(1)
    methods = [[java(f"app/Work.{name}", line=line, kind=kind)
                for line in (1, 2, 3) for kind in ANNOTATIONS] for name in "abc"]
    paths = [noise.choices(methods, k=noise.randint(60, 80)) for _ in range(20)]
    stacks = [[noise.choice(method) for method in noise.choice(paths)] for _ in range(2000)]
    path = tmp_path_factory.mktemp("large") / "large.data"
    write_recording([Sample(stack, time=START + i * MS) for i, stack in enumerate(stacks)], path)
    return path, stacks


def expected(stacks, options):
    def spell(frame):
        return (f"{frame.owner}.{frame.name}" + (f":{frame.line}" if "--lines" in options else "")
                + (ANNOTATIONS[frame.kind] if "-a" in options else ""))
    counts = collections.Counter(";".join(map(spell, stack)) for stack in stacks)
    return sorted(f"{stack} {count}" for stack, count in counts.items())


def shown(path, options):
    return sorted(asprof("report", path, "-o", "collapsed", *options).stdout.splitlines())


@pytest.mark.parametrize("options", [[], ["--lines"], ["-a"]], ids=str)
def test_stacks_have_what_the_options_ask_for(large, options):
    path, stacks = large
    assert shown(path, options) == expected(stacks, options)


def test_a_jfr_file_gets_lines_and_tiers_and_gives_them_back(large):
    path, stacks = large
    asprof("report", path, "-f", "large.jfr")
    for options in ([], ["--lines"], ["-a"]):
        assert shown("large.jfr", options) == expected(stacks, options)


@pytest.mark.parametrize("output", ["summary", "flat", "top-down", "traces", "tree", "flamegraph",
                                    "svg", "heatmap", "pprof", "otlp", "nps"])
def test_an_output_is_the_same_beside_one_that_needs_everything(large, output):
    asprof("report", large[0], "-o", output, "-f", "alone")
    asprof("report", large[0], "-o", output, "-f", "beside", "-o", "jfr", "-f", "/dev/null")
    assert Path("alone").read_bytes() == Path("beside").read_bytes()
