"""Checks that includes point down the table of folders in docs/architecture.md.

A file belongs to the longest folder of the table that holds it. Folders of one row may include
those after them in the row.
"""

import re
import sys
from pathlib import Path

SOURCE_FOLDERS = ("bpf", "collector", "jvmagent", "symbolizer")


def read_order():
    section = Path("docs/architecture.md").read_text().split("## Folders\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return [Path(name) for cell in cells for name in re.findall(r"`(.*?)`", cell)]


def find_faults(order):
    def folder_of(path):
        return next((parent for parent in path.parents if parent in order), None)

    for folder in order:
        if not folder.is_dir():
            yield f"docs/architecture.md lists {folder}, which does not exist"
    for path in sorted(path for top in SOURCE_FOLDERS for path in Path(top).rglob("*.[ch]")):
        if not folder_of(path):
            yield f"{path}: docs/architecture.md lacks its folder"
            continue
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            included = folder_of(Path(name))
            if included and order.index(included) < order.index(folder_of(path)):
                yield f"{path}: includes {name}, which is above it in docs/architecture.md"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(read_order())) or None)
