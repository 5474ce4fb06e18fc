"""Our snapshots, as the classes of VisualVM itself load them."""

import collections
from pathlib import Path

import pytest

from harness import asprof, cannot_run, run
from synthetic import CLASS, KERNEL, MS, SECOND, START, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

MAIN, WORK = java("app/Main.main"), java("app/Main.work", "(ILjava/lang/String;)V")
SAMPLES = [
    Sample((MAIN, WORK), 7),
    Sample((MAIN, WORK, WORK), 1, 2500),
    Sample((MAIN,), 1, 1500, time=START + 2 * SECOND),
    Sample((MAIN, "write", Frame("vfs_write", kind=KERNEL)), 3, tid=102, thread="pöol \U0001f600"),
    Sample((MAIN, WORK), 2, event="wall"),
    Sample((MAIN, WORK), 5, event="wall", state="sleeping"),
    Sample((MAIN, Frame("byte[]", kind=CLASS)), event="alloc"),
]


def load(jdk, *paths):
    """From a file's name and a view to its rows."""
    home = Path("/usr/share/visualvm")
    if not home.exists():
        cannot_run("visualvm is not installed; run 'sudo make setup'")
    folders = "visualvm/modules", "platform/lib", "platform/core", "platform/modules"
    output = run([jdk.tool("java"), "-Djava.awt.headless=true", "-XX:TieredStopAtLevel=1",
                  "-cp", ":".join(f"{home}/{folder}/*" for folder in folders),
                  Path(__file__).with_name("VisualVmSnapshot.java"), *paths]).stdout
    views = collections.defaultdict(dict)
    for path, view, name, *figures in (line.split("\t") for line in output.splitlines()):
        views[path, view][name] = tuple(map(int, figures))
    return views


def test_visualvm_shows_our_numbers(any_jdk):
    asprof("report", write_recording(SAMPLES), "-f", "cpu.nps")
    asprof("report", "-e", "wall", "--sig", "-f", "wall.nps")
    asprof("report", "-", "-f", "counts.nps", input="a;b 2.5\na;c 0.5\n")
    views = load(any_jdk, "cpu.nps", "wall.nps", "counts.nps")

    assert views["cpu.nps", "about"] == {"Event cpu.": (1, 2000)}
    main, pool = "main tid=101", "pöol \U0001f600 tid=102"
    # Hits, microseconds, and those of them on a CPU.
    assert views["cpu.nps", "tree"] == {
        main: (9, 70004, -1),
        f"{main};app.Main.main()": (9, 70004, -1),
        f"{main};app.Main.main();app.Main.work()": (8, 70002, -1),
        f"{main};app.Main.main();app.Main.work();app.Main.work()": (1, 2, -1),
        pool: (3, 30000, -1),
        f"{pool};app.Main.main()": (3, 30000, -1),
        f"{pool};app.Main.main();write": (3, 30000, -1),
        f"{pool};app.Main.main();write;vfs_write_[k]": (3, 30000, -1)}
    # Self and total.
    assert views["cpu.nps", "methods"] == {
        "app.Main.main()": (2, 100004), "app.Main.work()": (70002, 70002), "write": (0, 30000),
        "vfs_write_[k]": (30000, 30000)}
    assert views["cpu.nps", "classes"]["app.Main"] == (70004, 100004)
    assert views["wall.nps", "tree"][
        f"{main};app.Main.main();app.Main.work(int, java.lang.String)"] == (7, 70000, 20000)
    assert views["counts.nps", "tree"]["all threads;a"] == (3, 3000, -1)
    assert "each shows as 1 ms" in next(iter(views["counts.nps", "about"]))


@pytest.mark.parametrize("samples, options, cause", [
    (SAMPLES, ["-e", "alloc"], "the event alloc has none"),
    ([Sample((MAIN,), weight=13 * 86_400_000 * MS)], [], "12 days"),
    ([Sample([f"f{n}_{m}" for m in range(256)]) for n in range(256)], [], "65,535 methods"),
], ids=["bytes", "time", "methods"])
def test_what_a_snapshot_cannot_hold_is_refused(samples, options, cause):
    result = asprof("report", write_recording(samples), *options, "-f", "out.nps", status=1)
    assert cause in result.stderr and not Path("out.nps").exists()
