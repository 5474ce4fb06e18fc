"""JFR files of format 0.9, laid out as by Oracle's JDK 8. As a program, it prints one."""

import struct
import sys

START_MS = 1_500_000_000_000
START_TICKS = 10**9
TICKS_PER_MS = 2_400_000
FORMS = "bool byte u1 short u2 int u4 long u8 float double utf8 utf16 array struct structs".split()
PACKING = dict(zip(FORMS, "?bBhHiIqQfd"))

# Fields are `name:form`, then the id of a pool or the place of a structure.
FRAME = "method:u8:32 line:int bci:int type:u1:47"
POOLS = {
    7: ("u4", "name:utf8"),
    8: ("u8", "thread:u4:7 allocInsideTla:u8"),
    9: ("u8", "truncated:bool frames:structs:0"),
    10: ("u8", "loaderClass:u8:10 name:u8:33"),
    32: ("u8", "class:u8:10 name:u8:33 signature:u8:33 modifiers:short"),
    33: ("u8", "utf8:utf8"),
    47: ("u1", "desc:utf8"),
}
# Whether each has a start, a thread and a stack, and its other fields.
EVENTS = {
    "vm/prof/execution_sample": ((0, 0, 0), "sampledThread:u4:7 stackTrace:u8:9"),
    "java/monitor_enter": ((1, 1, 1), "klass:u8:10 previousOwner:long:8"),
    "java/object_alloc_in_new_TLAB": ((0, 1, 1), "class:u8:10 allocationSize:u8 tlabSize:u8"),
    "java/socket_read": ((1, 1, 1), "host:utf16 bytesRead:long"),
    "vm/runtime/execute_vm_operation": ((1, 1, 0), "operation:u8:33 safepoint:bool caller:u4:7"),
    "vm/info": ((0, 0, 0), "javaArguments:utf8 jvmStartTime:long"),
    "os/processor/cpu_load": ((0, 0, 0), "machineTotal:float"),
    "recordings/recording_setting": ((0, 0, 0), "period:long threshold:long path:utf16 id:int"),
}
EVENT_IDS = {path: 10 + index for index, path in enumerate(EVENTS)}


def pack(form, value):
    if form == "utf8":
        return pack("u2", len(value.encode())) + value.encode()
    if form == "utf16":
        return pack("u4", len(value)) + value.encode("utf-16-be")
    if form == "structs":
        return counted([pack_fields(FRAME, frame) for frame in value])
    return struct.pack(">" + PACKING[form], value)


def pack_fields(fields, values):
    return b"".join(pack(field.split(":")[1], value)
                    for field, value in zip(fields.split(), values, strict=True))


def counted(items):
    return pack("u4", len(items)) + b"".join(items)


def texts(*values):
    return b"".join(pack("utf8", value) for value in values)


def record(type_id, content):
    return struct.pack(">II", 8 + len(content), type_id) + content


def ticks(ms):
    return pack("u8", START_TICKS + ms * TICKS_PER_MS)


def describe_field(name, form, number="0"):
    pool, structure = (0, int(number)) if form == "structs" else (int(number), 0)
    return texts(name, "", "") + struct.pack(">BBIII", 0, FORMS.index(form), pool, structure, 0)


def producer(pools, events):
    structures = [FRAME, *(fields for _, fields in (*pools.values(), *events.values()))]
    return (pack("u4", 1) + texts("name", "description", "uri") + counted([texts("relation")]) +
            counted([counted([describe_field(*field.split(":")) for field in fields.split()])
                     for fields in structures]) +
            counted([pack("u4", EVENT_IDS[path]) + texts("", "", path) + bytes([*flags, 0]) +
                     struct.pack(">II", structures.index(fields), 0)
                     for path, (flags, fields) in events.items()]) +
            counted([pack("u4", number) + texts("", "") + bytes([FORMS.index(key)]) +
                     pack("u4", structures.index(fields))
                     for number, (key, fields) in pools.items()]))


class OldChunk:
    """It lasts 10 seconds. Times are milliseconds since its start."""

    def __init__(self):
        self.body = b""
        self.last_checkpoint = 0

    def add(self, path, end, *values, start=None, thread=None, stack=None):
        (has_start, has_thread, has_stack), fields = EVENTS[path]
        self.body += record(EVENT_IDS[path], ticks(end) + (ticks(start) if has_start else b"") +
                            (pack("u4", thread) if has_thread else b"") +
                            (pack("u8", stack) if has_stack else b"") + pack_fields(fields, values))

    def checkpoint(self, time, pools):
        content = ticks(time) + pack("u8", self.last_checkpoint)
        for number, constants in pools.items():
            key_form, fields = POOLS[number]
            content += pack("u4", number) + counted([
                pack(key_form, key) + pack_fields(fields, values) for key, *values in constants])
        self.last_checkpoint = 16 + len(self.body)
        self.body += record(1, content)

    def bytes(self):
        metadata = (counted([producer({}, EVENTS), producer(POOLS, {})]) +
                    struct.pack(">5Q", START_MS, START_MS + 10_000, START_TICKS,
                                1000 * TICKS_PER_MS, self.last_checkpoint) +
                    texts("en_US") + pack("int", 0))
        return (struct.pack(">4sHHQ", b"FLR", 0, 9, 16 + len(self.body)) + self.body +
                record(0, metadata))


def example():
    """The thread `early` ends, and `late` gets its id."""
    chunk = OldChunk()
    for path, period, threshold in (("vm/prof/execution_sample", 7, -2**63),
                                    ("java/monitor_enter", 0, 20 * 10**6)):
        chunk.add("recordings/recording_setting", 0, period, threshold, path, EVENT_IDS[path])
    chunk.add("vm/info", 0, "app.Main --fast", START_MS - 500)
    chunk.add("vm/prof/execution_sample", 1000, 41, 1)
    chunk.add("os/processor/cpu_load", 1500, 0.5)
    chunk.checkpoint(2000, {7: [(41, "early")], 8: [(20, 41, 0)]})
    chunk.add("vm/prof/execution_sample", 3000, 41, 2)
    chunk.add("java/monitor_enter", 3030, 1, 0, start=3000, thread=41, stack=1)
    chunk.add("java/object_alloc_in_new_TLAB", 4000, 2, 24, 4096, thread=41, stack=1)
    chunk.add("java/socket_read", 5000, "höst", 1, start=-100, thread=41, stack=1)
    chunk.add("vm/runtime/execute_vm_operation", 6040, 6, True, 41, start=6000, thread=42)
    chunk.checkpoint(10_000, {
        7: [(41, "late"), (42, "VM Thread")], 8: [(21, 41, 0)],
        9: [(1, False, [(2, 12, 0, 1), (1, 5, 0, 0)]), (2, True, [(2, -1, 0, 0)])],
        32: [(1, 1, 2, 4, 9), (2, 1, 3, 4, 1)], 10: [(1, 0, 1), (2, 0, 5)],
        33: enumerate(["app/Main", "main", "work", "()V", "[B", "ParallelGCSystemGC"], 1),
        47: [(0, "Interpreted"), (1, "JIT compiled")]})
    return chunk


if __name__ == "__main__":
    sys.stdout.buffer.write(example().bytes())
