"""Java calls C and C calls Java, through the foreign-function API."""

from pathlib import Path

import pytest

import harness
from agent_harness import use_cpu
from enough import takes
from recorder import recording

pytestmark = pytest.mark.usefixtures("root")

SOURCE = Path(__file__).parent.parent / "workloads/foreign/ForeignRoundTrip.java"


@pytest.mark.parametrize("version, mode, flags", [
    (21, "outside", ["--enable-preview"]), (25, "agent", []), (25, "outside", ["-Xint"])])
def test_an_upcall_is_one_stack_from_main(start, version, mode, flags):
    jdk = harness.find_jdk(version)
    harness.run([jdk.tool("javac"), "-J-XX:TieredStopAtLevel=1", "--release", version, "-d", ".",
                 *{"--enable-preview"}.intersection(flags), SOURCE])
    jvm = start(jdk.java(*flags, "-cp", ".", "ForeignRoundTrip", 100))
    for take in takes():
        with recording(jvm, "-i", "500us", "--java", mode):
            use_cpu(jvm, 0.4 * take.scale)
        inside = harness.collapsed().holding("ForeignRoundTrip.comeBack")
        take.needs(inside.total(), 100)
    assert inside.share("ForeignRoundTrip.main", "ForeignRoundTrip.goOut", "call_back_many_times",
                        "upcall_stub", "ForeignRoundTrip.comeBack") > 0.97
