"""Watches a process's private memory, descriptors and threads for steady growth."""

import contextlib
import os
import re
from pathlib import Path

# What each may gain from the middle third of a run to the last: a share, plus an amount.
ALLOWANCE = {"memory MB": (0.02, 2), "descriptors": (0.02, 4), "threads": (0, 2)}


class Growth:
    def __init__(self, pid):
        self.folder = Path(f"/proc/{pid}")
        self.series = {name: [] for name in ALLOWANCE}

    def measure(self):
        status = (self.folder / "status").read_text()
        # A collector's symbol tables are in its children.
        everyones = status
        for child in (self.folder / "task" / self.folder.name / "children").read_text().split():
            with contextlib.suppress(OSError):
                everyones += Path(f"/proc/{child}/status").read_text()
        kilobytes = sum(map(int, re.findall(r"RssAnon:\s+(\d+)", everyones)))
        self.series["memory MB"].append(kilobytes / 1024)
        self.series["descriptors"].append(len(os.listdir(self.folder / "fd")))
        self.series["threads"].append(int(re.search(r"Threads:\s+(\d+)", status)[1]))

    def levels(self, name):
        """The floor in each third of the run, which a leak raises and a burst does not: the lowest
        tenth. The first third is warm-up."""
        values = self.series[name]
        thirds = (values[len(values) * third // 3:len(values) * (third + 1) // 3]
                  for third in range(3))
        return [sorted(third)[len(third) // 10] for third in thirds]

    def faults(self, control=None):
        """What `control` gains, a process that is left alone, is not held against this one."""
        found = []
        for name, (share, amount) in ALLOWANCE.items():
            _, middle, last = self.levels(name)
            _, control_middle, control_last = control.levels(name) if control else (0, 0, 0)
            if last > middle * (1 + share) + amount + max(control_last - control_middle, 0):
                found.append(f"{name} grew from {middle:.0f} to {last:.0f}")
        return found

    def __str__(self):
        return ", ".join(f"{name} " + "/".join(f"{level:.0f}" for level in self.levels(name))
                         for name in ALLOWANCE)
