"""Cgroups that limit threads or memory, made below the test's own in whichever version has the
controller:

    with limits.cgroup("pids") as group:
        jvm = start(group.command(jdk.java("Split", 600)))
        group.set_limit(group.usage())
"""

import contextlib
import os
import signal
import uuid
from pathlib import Path

import harness
from agent_harness import wait_until

# The files of the limit and of the usage.
FILES = {
    ("pids", 1): ("pids.max", "pids.current"),
    ("pids", 2): ("pids.max", "pids.current"),
    ("memory", 1): ("memory.limit_in_bytes", "memory.usage_in_bytes"),
    ("memory", 2): ("memory.max", "memory.current"),
    # Only so that its processes compete with each other, whatever their sessions.
    ("cpu", 1): (None, None),
    ("cpu", 2): (None, None),
}


class Cgroup:
    """Amounts are threads or bytes."""

    def __init__(self, parent, controller, version):
        self.controller, self.version = controller, version
        self.limit_file, self.usage_file = FILES[controller, version]
        if version == 2:
            (parent / "cgroup.subtree_control").write_text(f"+{controller}")
        self.folder = parent / f"asprof-test-{uuid.uuid4().hex[:12]}"
        self.folder.mkdir()
        self.children = []

    def child(self):
        """A cgroup below this one, which then must have no processes of its own."""
        self.children.append(Cgroup(self.folder, self.controller, self.version))
        return self.children[-1]

    def command(self, command):
        """The command line that becomes `command` in this cgroup, with the same pid."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.folder / "cgroup.procs", *command]

    def usage(self):
        return int((self.folder / self.usage_file).read_text())

    def limit(self):
        """None for no limit."""
        text = (self.folder / self.limit_file).read_text().strip()
        return None if text == "max" or int(text) >= 1 << 62 else int(text)

    def set_limit(self, amount):
        """None lifts the limit. Swap gives no way around one on memory."""
        unlimited = -1 if (self.controller, self.version) == ("memory", 1) else "max"
        (self.folder / self.limit_file).write_text(str(unlimited if amount is None else amount))
        for name in ("memory.swappiness", "memory.swap.max"):
            if self.controller == "memory" and (self.folder / name).exists():
                (self.folder / name).write_text("0")

    def remove(self):
        """Ends the processes that the test put here."""
        def is_removed():
            for pid in (self.folder / "cgroup.procs").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            with contextlib.suppress(OSError):
                self.folder.rmdir()
            return not self.folder.exists()

        for child in self.children:
            child.remove()
        wait_until(is_removed, f"{self.folder} is removed")


def own_cgroup(controller):
    """The folder of this process's cgroup for the controller, and its version."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    names = {each: name for _, controllers, name in lines for each in controllers.split(",")}
    version, name = (1, names[controller]) if controller in names else (2, names.get("", "/"))
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        _, _, _, top, point, *_, kind, _, options = line.split()
        has_controller = kind == "cgroup" and controller in options.split(",")
        if (has_controller if version == 1 else kind == "cgroup2") and (
                Path(name).is_relative_to(top)):
            return Path(point) / Path(name).relative_to(top), version
    return harness.cannot_run(f"no cgroup file system with the {controller} controller is mounted")


@contextlib.contextmanager
def cgroup(controller, limit=None):
    """`controller` is "pids", "memory" or "cpu"."""
    harness.need_root()
    parent, version = own_cgroup(controller)
    # Version 2 gives controllers only to the children of the root, or of a cgroup without
    # processes. There the new cgroup goes beside the test's own.
    if version == 2 and (parent.parent / "cgroup.procs").exists():
        parent = parent.parent
    try:
        group = Cgroup(parent, controller, version)
    except OSError as error:
        harness.cannot_run(f"cannot make a {controller} cgroup in {parent}: {error}")
    try:
        if limit is not None:
            group.set_limit(limit)
        yield group
    finally:
        group.remove()
