"""Watches a process's memory, descriptors and threads for steady growth."""

import os
import re
from pathlib import Path

# What each may gain from the middle third of a run to the last: a share, plus an amount.
ALLOWANCE = {"memory MB": (0.10, 4), "descriptors": (0.10, 8), "threads": (0.10, 4)}


class Growth:
    def __init__(self, pid):
        self.folder = Path(f"/proc/{pid}")
        self.series = {name: [] for name in ALLOWANCE}

    def measure(self):
        status = (self.folder / "status").read_text()
        self.series["memory MB"].append(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024)
        self.series["descriptors"].append(len(os.listdir(self.folder / "fd")))
        self.series["threads"].append(int(re.search(r"Threads:\s+(\d+)", status)[1]))

    def peaks(self, name):
        """The highest value in each third of the run. The first third is warm-up."""
        values = self.series[name]
        return [max(values[len(values) * third // 3:len(values) * (third + 1) // 3])
                for third in range(3)]

    def faults(self):
        found = []
        for name, (share, amount) in ALLOWANCE.items():
            _, middle, last = self.peaks(name)
            if last > middle * (1 + share) + amount:
                found.append(f"{name} grew from {middle:.0f} to {last:.0f}")
        return found

    def __str__(self):
        return ", ".join(f"{name} " + "/".join(f"{peak:.0f}" for peak in self.peaks(name))
                         for name in ALLOWANCE)
