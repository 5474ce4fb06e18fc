"""What a tag of the Java API costs the thread that sets it."""

import harness
import tagged
from figures import Row
from recorder import recording
from targets import jdk


def tags(rounds):
    row = Row("Setting and closing a tag", "ns")
    jvm = harness.Process([jdk().tool("java"), "-cp", f"{tagged.JAR}:{tagged.TAGS}", "-Xmx256m",
                           "-XX:+UseG1GC", "TagCost"])

    def measure(who):
        for _ in range(rounds):
            jvm.send()
            row.add(who, float(jvm.expect("ns (.*)")[1]))

    try:
        jvm.expect("ready")
        measure("asprof-sys, not recording")
        with recording(jvm):
            measure("asprof-sys, recording")
    finally:
        jvm.kill()
    return [row]
