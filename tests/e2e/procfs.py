"""Reads a running process in /proc. What ends or is closed meanwhile is left out: a JVM starts and
ends compiler threads, and opens its cgroup's files, whenever it likes."""

import contextlib
import os
from pathlib import Path


def read_each(folder, read):
    found = {}
    for entry in Path(folder).iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[entry] = read(entry)
    return found


def threads(pid, name):
    """The text of that file, by each thread's folder."""
    return read_each(f"/proc/{pid}/task", lambda task: (task / name).read_text())


def threads_named(pid, name):
    return [task for task, comm in threads(pid, "comm").items() if comm == f"{name}\n"]


def stat_fields(stat):
    """Those after the name, which may hold any character. The state is the first."""
    return stat.rsplit(")", 1)[1].split()


def cpu_seconds(stat):
    return sum(map(int, stat_fields(stat)[11:13])) / os.sysconf("SC_CLK_TCK")


def states(pid):
    return {task: stat_fields(stat)[0] for task, stat in threads(pid, "stat").items()}


def is_stopped(pid):
    return set(states(pid).values()) == {"T"}


def open_files(pid):
    """Where each descriptor leads, by its path."""
    return read_each(f"/proc/{pid}/fd", os.readlink)
