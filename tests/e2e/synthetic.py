"""Recordings whose content a test chooses, so that it knows every right answer."""

import functools
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import BUILD

# The numbers of frame_kind.h, profile.h and sample_log.h.
NATIVE, KERNEL, INTERPRETED, C1, COMPILED, INLINED, CLASS, MARKER = 1, 2, 5, 6, 7, 8, 10, 11
STUB, SUSPECT = 3, 13
NANOSECONDS, BYTES = 1, 2
STATES = {"running": 1, "runnable": 2, "sleeping": 3}

MS = 10**6
SECOND = 10**9
START = 1_772_366_400 * SECOND  # 2026-03-01T12:00:00Z


@dataclass(frozen=True)
class Frame:
    name: str
    owner: str = ""
    signature: str = ""
    file: str = ""
    line: int = 0
    kind: int = NATIVE


def java(method, signature="()V", line=0, kind=COMPILED):
    owner, name = method.rsplit(".", 1)
    return Frame(name, owner, signature, owner.rsplit("/")[-1] + ".java", line, kind)


@dataclass(frozen=True)
class Sample:
    """A frame that is only a text is a native function. The weight is 10 ms a sample unless set."""
    frames: tuple
    count: int = 1
    weight: int = None
    event: str = "cpu"
    pid: int = 100
    process: str = "app.Main"
    tid: int = 101
    thread: str = "main"
    state: str = "running"
    time: int = START
    span: int = 0
    observed: int = 0
    tags: tuple = ()

    def fields(self):
        yield from (self.event, BYTES if self.event.startswith(("alloc", "live")) else NANOSECONDS,
                    self.pid, self.process, self.tid, self.thread, STATES[self.state], self.time,
                    self.span, self.count,
                    self.count * 10 * MS if self.weight is None else self.weight, self.observed,
                    len(self.tags), *(text for tag in self.tags for text in tag), len(self.frames))
        yield from map(frame_fields, self.frames)


def stall(cause, start_ms, length_ms, frames=(), about=None, blamed=None, doing=(), **fields):
    parts = [Frame(f"[{key}: {text}]", kind=STUB)
             for key, text in (("stall", cause), ("about", about), ("blamed", blamed)) if text]
    return Sample((*frames, *parts, *doing), event="stalls", state="sleeping",
                  time=START + start_ms * MS, weight=length_ms * MS, observed=length_ms * MS,
                  **fields)


@functools.cache
def frame_fields(frame):
    return "\0".join(map(str, astuple(Frame(frame) if isinstance(frame, str) else frame)))


def write_recording(samples, path="asprof.data"):
    fields = "".join(f"{field}\0" for sample in samples for field in sample.fields())
    made = subprocess.run([BUILD / "make_recording"], stdout=subprocess.PIPE, check=True,
                          input=fields.encode(errors="surrogateescape"))
    Path(path).write_bytes(made.stdout)
    return path
