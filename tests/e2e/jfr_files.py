"""JFR files for tests: read by the JDK, or laid out here as other tools lay them out."""

import json
import struct
from pathlib import Path

from harness import Stacks, need_variable, run

START = 1_700_000_000 * 10**9


def read_with_jdk(jdk, path):
    """The events that jdk.jfr.consumer finds, as JfrDump.java describes them."""
    output = run(jdk.java("-XX:TieredStopAtLevel=1", "JfrDump", path)).stdout
    return [json.loads(line) for line in output.splitlines()]


def async_profiler_home():
    home = need_variable("ASYNC_PROFILER_HOME")
    return next(Path(home).glob("**/lib/libasyncProfiler.so")).parent.parent


def read_with_jfrconv(path, *options):
    run([async_profiler_home() / "bin/jfrconv", *options, path, "jfrconv.collapsed"])
    return Stacks.parse(Path("jfrconv.collapsed").read_text())


def varint(number):
    number %= 2**64
    groups = []
    while number >= 128 and len(groups) < 8:
        groups.append(number % 128 + 128)
        number //= 128
    return bytes(groups + [number])


def encode(*values):
    """Numbers, texts, lists of tuples as arrays, and ready bytes."""
    def one(value):
        if isinstance(value, str):
            return b"\3" + varint(len(value.encode())) + value.encode()
        if isinstance(value, list):
            return varint(len(value)) + b"".join(encode(*item) for item in value)
        if isinstance(value, float):
            return struct.pack(">f", value)
        return value if isinstance(value, bytes) else varint(value)
    return b"".join(map(one, values))


def record(*values):
    """With the size padded to four bytes, as the JDK writes it."""
    content = encode(*values)
    size = len(content) + 4
    return bytes([size >> shift & 127 | 128 for shift in (0, 7, 14)] + [size >> 21]) + content


class Chunk:
    """A chunk with one thread. Fields are `name:type`; `*` marks a constant, `[` an array."""

    TYPES = {
        "long": "", "float": "", "boolean": "", "java.lang.String": "",
        "Text": "text:java.lang.String",
        "Class": "name:*Text",
        "Method": "type:*Class name:*Text descriptor:*Text",
        "Frame": "method:*Method lineNumber:long type:*Text",
        "Stack": "truncated:boolean frames:[Frame",
        "Thread": "osName:java.lang.String osThreadId:long",
        "jdk.ActiveRecording": "startTime:long",
        "jdk.ActiveSetting": "startTime:long id:long name:java.lang.String value:java.lang.String",
    }

    def __init__(self, first_id=10, **types):
        """Event types are named with `_` for the dot, and start with a time, thread and stack."""
        common = "startTime:long eventThread:*Thread stackTrace:*Stack "
        self.types = {**self.TYPES,
                      **{name.replace("_", "."): common + types[name] for name in types}}
        self.ids = {name: first_id + index for index, name in enumerate(self.types)}
        self.pools = {}
        self.events = b""
        self.thread = self.constant("Thread", "worker", 7)

    def constant(self, type_name, *values):
        pool = self.pools.setdefault(type_name, {})
        return pool.setdefault(encode(*values), len(pool) + 1)

    def text(self, text):
        return self.constant("Text", text)

    def java_class(self, name):
        return self.constant("Class", self.text(name))

    def frame(self, owner, name, descriptor="()V", kind="Interpreted"):
        method = self.constant("Method", self.java_class(owner), self.text(name),
                               self.text(descriptor))
        return method, 0, self.text(kind)

    def add(self, type_name, stack, *values, ticks=0):
        """`stack` is a method of the class App, or a list of frames from the leaf on."""
        frames = [self.frame("App", stack)] if isinstance(stack, str) else stack
        self.events += record(self.ids[type_name], ticks, self.thread,
                              self.constant("Stack", 0, frames), *values)

    def set(self, type_name, **settings):
        for setting in settings.items():
            self.events += record(self.ids["jdk.ActiveSetting"], 0, self.ids[type_name], *setting)

    def metadata(self):
        strings = {}

        def element(name, attributes, children=()):
            def index(text):
                return strings.setdefault(str(text), len(strings))
            return encode(index(name), [tuple(map(index, pair)) for pair in attributes.items()],
                          [(child,) for child in children])

        def field(name, kind):
            marks = {"*": {"constantPool": "true"}, "[": {"dimension": 1}}.get(kind[0], {})
            return element("field", {"name": name, "class": self.ids[kind.lstrip("*[")], **marks})

        types = [element("class", {"name": name, "id": self.ids[name]},
                         [field(*text.split(":")) for text in fields.split()])
                 for name, fields in self.types.items()]
        root = element("root", {}, [element("metadata", {}, types)])
        return record(0, 0, 0, 1, [(text,) for text in strings], root)

    def bytes(self, version=(2, 0), missing=0):
        """A tick is a microsecond. The header claims `missing` more bytes than there are."""
        pools = [(self.ids[name], [(key, value) for value, key in pool.items()])
                 for name, pool in self.pools.items()]
        front = self.metadata() + self.events
        body = front + record(1, 0, 0, 0, 0, pools)
        return struct.pack(">4sHH7QI", b"FLR", *version, 68 + len(body) + missing,
                           68 + len(front), 68, START, 10 * 10**9, 0, 10**6, 1) + body

    def write(self, path="made.jfr"):
        with open(path, "wb") as file:
            file.write(self.bytes())
        return path
