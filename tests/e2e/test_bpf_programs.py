"""Checks the compiled BPF sampler for what the verifier lets pass, and what can halt a kernel.

bpf/preemption.bpf.h and `enum sampler_outlet` in bpf/sampler.h give the reasons.
"""

import collections
import re
import struct

import pytest

import harness

OBJECT = harness.BUILD / "bpf/sampler.bpf.o"

# Where the kernel runs each program. A new one must be entered here.
NMI = "in an NMI, or inside any lock"
INTERRUPT = "with preemption off, and one at a time on a CPU"
PREEMPTIBLE = "with preemption on, and any number at a time on a CPU"
GUARDED = "with preemption on, but one at a time on a CPU"
COLLECTOR = "in one thread of the collector"
CONTEXTS = {
    "sample_counter": NMI, "sample_tracepoint": NMI, "sample_kprobe": NMI,
    "sample_perf_event": INTERRUPT, "sample_running": INTERRUPT,
    "sample_suspect": INTERRUPT, "note_switch": INTERRUPT, "note_waking": INTERRUPT,
    "sample_resumed": INTERRUPT, "probe_resumed": INTERRUPT, "end_stall_thread": GUARDED,
    "sample_uprobe": PREEMPTIBLE,
    "sample_system_call": GUARDED, "note_futex": GUARDED, "sample_park": GUARDED,
    "sample_native_call": PREEMPTIBLE, "note_native_fork": GUARDED,
    "note_native_wait": GUARDED, "sample_native_wait": GUARDED,
    "note_new_task": GUARDED, "begin_wall_thread": GUARDED, "move_wall_thread": GUARDED,
    "end_wall_thread": GUARDED, "note_wall_wakeup": GUARDED,
    "note_fork": GUARDED, "note_exec": GUARDED, "note_exit": GUARDED,
    "meet_collector": COLLECTOR, "sample_wall": COLLECTOR, "scan_wall": COLLECTOR,
    "meet_resting_jvms": COLLECTOR,
}

# Helpers, by their numbers in linux/bpf.h. These lock the map in their first argument.
LOCKING = {2: "map_update_elem", 3: "map_delete_elem", 130: "ringbuf_output",
           131: "ringbuf_reserve"}
LOCK_FREE = {1: "map_lookup_elem", 5: "ktime_get_ns", 7: "get_prandom_u32", 67: "get_stack",
             112: "probe_read_user", 113: "probe_read_kernel", 115: "probe_read_kernel_str",
             132: "ringbuf_submit", 133: "ringbuf_discard", 134: "ringbuf_query",
             158: "get_current_task_btf", 174: "get_attach_cookie", 175: "task_pt_regs"}
PLACEHOLDERS = {0x7fff0000: "disable_preemption", 0x7fff0001: "enable_preemption"}
HELPERS = LOCKING | LOCK_FREE | PLACEHOLDERS

CALL, LOAD_ADDRESS, MOVE, FRAME_POINTER = 0x85, 0x18, 0xbf, 10
Instruction = collections.namedtuple("Instruction", "code target source number symbol")
Function = collections.namedtuple("Function", "section offset is_program code")


def read_functions():
    text = harness.run([harness.need_program("readelf"), "-WSrs", OBJECT]).stdout
    data = OBJECT.read_bytes()
    sections = {index: (name, int(start, 16)) for index, name, start in
                re.findall(r"\[ *(\d+)\] (\S+) +PROGBITS +\w+ (\w+)", text)}
    symbols = {(section, int(offset, 16)): name for section, rows in
               re.findall(r"Relocation section '\.rel(\S+)'.*\n.*\n((?:.+\n)*)", text)
               for offset, name in re.findall(r"^(\w+) .* (\S+)$", rows, re.MULTILINE)}
    functions = {}
    for value, size, index, name in re.findall(
            r"(\w+) +(\d+) FUNC +\w+ +\w+ +(\d+) (\w+)", text):
        (section, start), first = sections[index], int(value, 16)
        code = []
        for offset in range(first, first + int(size), 8):
            operation, registers, _, number = struct.unpack_from("<BBhi", data, start + offset)
            code.append(Instruction(operation, registers & 15, registers >> 4, number,
                                    symbols.get((section, offset))))
        functions[name] = Function(section, first, section != ".text", code)
    return functions


@pytest.fixture(scope="module")
def functions():
    return read_functions()


def calls(functions, name):
    """What a function calls itself, in the order of its code, each with the map that it passes."""
    in_text = {each.offset: key for key, each in functions.items() if each.section == ".text"}
    maps = {}
    for index, each in enumerate(functions[name].code):
        if each.code == CALL and each.source and each.symbol in functions:
            yield each.symbol, None
        elif each.code == CALL and each.source:
            base = 0 if each.symbol else functions[name].offset + 8 * index
            yield in_text[base + 8 * (each.number + 1)], None
        elif each.code == CALL:
            yield HELPERS.get(each.number, f"helper {each.number}"), maps.pop(1, None)
        elif each.code == LOAD_ADDRESS and each.symbol == ".text":
            yield in_text[each.number], None
        elif each.code in (LOAD_ADDRESS, MOVE):
            maps[each.target] = maps.get(each.source) if each.code == MOVE else each.symbol
        elif each.code & 7 == 1:
            # A load from memory.
            maps.pop(each.target, None)


def all_calls(functions, name):
    for callee, map_name in calls(functions, name):
        yield from all_calls(functions, callee) if callee in functions else [(callee, map_name)]


def locked_maps(functions, programs):
    found = {map_name for program in programs for callee, map_name in all_calls(functions, program)
             if callee in LOCKING.values()}
    assert None not in found, "cannot tell which map a helper is given"
    return found


def programs_in(*contexts):
    return [name for name, context in CONTEXTS.items() if context in contexts]


def test_each_program_has_a_known_context(functions):
    assert {name for name, each in functions.items() if each.is_program} == set(CONTEXTS)
    assert {name for name, each in functions.items()
            if each.section.startswith("uprobe")} == set(programs_in(PREEMPTIBLE))


def test_frames_and_reservations_are_held_only_without_preemption(functions):
    reserving = [name for name in programs_in(GUARDED, COLLECTOR)
                 if "ringbuf_reserve" in dict(all_calls(functions, name))]
    assert reserving
    for name in programs_in(PREEMPTIBLE) + reserving:
        callees = [callee for callee, _ in calls(functions, name)]
        assert len(callees) == 3 and callees[1] in functions, name
        assert callees[::2] == ["disable_preemption", "enable_preemption"], name
        assert not set(PLACEHOLDERS.values()) & set(dict(all_calls(functions, callees[1]))), name
        for each in functions[name].code:
            assert FRAME_POINTER not in (each.target, each.source), f"{name} has a frame"


def test_programs_in_an_nmi_share_no_lock_with_the_others(functions):
    for name in programs_in(NMI):
        assert set(dict(all_calls(functions, name))) <= {*LOCKING.values(), *LOCK_FREE.values()}
    own = locked_maps(functions, programs_in(NMI))
    assert own == {"nmi_ring", "nmi_losses"}
    assert not own & locked_maps(functions, set(CONTEXTS) - set(programs_in(NMI)))
