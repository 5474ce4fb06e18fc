"""Makes a real JVM one whose layout is unknown, by misspelling a name in its structure tables."""

import re
from pathlib import Path

# The JVM itself never reads either. The walker needs the first, and the agent's map the second.
WALKERS_FIELD = "_orig_pc_offset"
METHOD_IDS_FIELD = "_method_idnum"


def places(jdk, field):
    """Where in libjvm's file the field's name ends."""
    found = [match.end() - 2
             for match in re.finditer(f"{field}\0".encode(), jdk.libjvm().read_bytes())]
    assert found
    return found


def spell(jdk, jvm, field, wrongly=True):
    """In a JVM that is running."""
    ends = places(jdk, field)
    with open(f"/proc/{jvm.pid}/mem", "r+b", buffering=0) as memory:
        for row in re.findall(r"^(\w+)-(\w+) r... (\w+) .*/libjvm\.so$",
                              Path(f"/proc/{jvm.pid}/maps").read_text(), re.MULTILINE):
            low, high, offset = (int(number, 16) for number in row)
            for end in ends:
                if 0 <= end - offset < high - low:
                    memory.seek(low + end - offset)
                    memory.write(b"?" if wrongly else field[-1].encode())


def misspelt_copy(jdk, home):
    """A JDK all of whose JVMs have it wrong."""
    copy = jdk.stripped(home)
    content = bytearray(copy.libjvm().read_bytes())
    for end in places(copy, WALKERS_FIELD):
        content[end] = ord("?")
    copy.libjvm().write_bytes(content)
    return copy
