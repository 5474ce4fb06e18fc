"""Runs the programs of tests/tags, and judges their samples."""

import json
import time

import pytest

from agent_harness import wait_until
from harness import BUILD, Stacks, asprof, collapsed
from recorder import now

JAR = BUILD / "asprof-sys.jar"
TAGS = BUILD / "tags"
OWN_FRAMES = ["-XX:CompileCommand=quiet",
              *(f"-XX:CompileCommand=dontinline,Tagged::{name}"
                for name in ("cart", "pay", "untagged"))]
RIGHT_ROOTS = {"Tagged.cart": "[endpoint=/cart]", "Tagged.pay": "[endpoint=/pay]",
               "Tagged.untagged": "[no endpoint]"}
# A stack that is not whole still has its tags.
REQUEST = r"Tagged.(cart|pay)|\[endpoint=.*"


def command(jdk, *arguments, jar=JAR):
    return [jdk.tool("java"), "-cp", f"{jar}:{TAGS}", "-Xmx64m", *OWN_FRAMES, *arguments]


def has_tags(*inputs):
    return "tags" in json.loads(asprof("report", "--json", *inputs).stdout)


def requests(*options):
    """The stacks of requests by endpoint. Each that has a tag has the right one."""
    stacks = collapsed("--by-tag", "endpoint", *options)
    for method, root in RIGHT_ROOTS.items():
        assert {stack[0] for stack in stacks.holding(method)} <= {root, "[no endpoint]"}, method
    return stacks.holding(REQUEST)


def await_requests(*inputs):
    """Waits for so many requests that three points are over four standard deviations. Returns the
    time from which they count, which is when tags were first read."""
    wait_until(lambda: has_tags(*inputs), "tags are read")
    known = now()

    def count():
        time.sleep(0.2)
        report = asprof("report", *inputs, "-o", "collapsed", "--by-tag", "endpoint",
                        "--from", known, status=None)
        return Stacks.parse(report.stdout).holding(REQUEST).total()

    wait_until(lambda: count() >= 4000, "there are enough samples", timeout=150)
    return known


def assert_three_to_one(stacks):
    assert stacks.share(r"\[endpoint=/cart]") == pytest.approx(0.75, abs=0.03)
    assert stacks.share(r"\[endpoint=/pay]") == pytest.approx(0.25, abs=0.03)
