"""On real programs, the default report names the true cause in its first 40 lines."""

import contextlib
import re
from pathlib import Path

import pytest

import limits
from agent_harness import use_cpu
from harness import asprof, need_program
from namespace import Host, words
from recorder import KNOWN_CALLS, recording

pytestmark = pytest.mark.usefixtures("root")
pytest_plugins = ["shop"]


def first_screen(*options):
    return "\n".join(asprof("report", *options).stdout.splitlines()[:40])


def section(text, heading):
    """Its rows, as percentages and what follows the figures."""
    body = re.search(rf"^{heading}.*\n((?:.+\n)+)", text, re.MULTILINE)
    assert body, text
    return [(float(percent), rest) for percent, rest in
            re.findall(r"^ *([\d.]+)% +\S+ \w+ +(.*)", body[1], re.MULTILINE)]


def share_of(rows, pattern):
    return max((percent for percent, rest in rows if re.match(pattern, rest)), default=0)


def test_tomcat_with_a_slow_query(shop):
    with shop.loaded(["/search", "/item"], 1):
        shop.serve(100)
        with recording(shop.process, "-i", "2ms"):
            shop.serve(400)
    screen = first_screen()
    paths = section(screen, "Hot paths")
    page = share_of(paths, "shop.SearchPage.render")
    assert page > 3 * share_of(paths, "shop.ItemPage.render"), screen
    for method in "shop.Orders.findByNote", "org.h2.jdbc.JdbcPreparedStatement.executeQuery":
        assert share_of(paths, method) > 0.7 * page > 7, screen
    assert "JIT compiler" in screen and not share_of(paths, "org.apache"), screen
    assert "shop.Orders.findByNote" in first_screen("-o", "flat", "--reverse")


def test_an_exhausted_pool_among_idle_threads(shop):
    with shop.loaded(["/pay"], 12):
        shop.serve(12)
        with recording(shop.process, "-e", "wall"):
            shop.serve(40)
    screen = first_screen()
    assert section(screen, "Waits")[0][1] == (
        "[sleep] in org.h2.jdbcx.JdbcConnectionPool.getConnection"), screen
    assert re.search(r"from shop.Orders.charge, on http-nio-.*exec-#", screen)
    assert int(re.search(r"idle: \d+%, or (\d+) threads \(http-nio", screen)[1]) >= 80


def test_a_jvm_that_is_bound_by_the_kernel(any_jdk, start):
    jvm = start(any_jdk.java("-Xbatch", "ZeroReader"))
    use_cpu(jvm, 0.3)
    with recording(jvm, "-i", "2ms"):
        use_cpu(jvm, 1)
    screen = first_screen()
    percent, leaf = section(screen, "Hottest leaves")[0]
    assert percent > 80 and leaf.startswith("[file read] from ZeroReader.readZeros (in "), screen
    assert int(re.search(r"kernel (\d+)%", screen)[1]) > 30, screen


def test_a_thread_that_gets_no_cpu_does_not_read_as_busy(any_jdk, start):
    jvm = start(any_jdk.java("Split", 600))
    with limits.cgroup("cpu") as group:
        quota = group.folder / ("cpu.max" if group.version == 2 else "cpu.cfs_quota_us")
        quota.write_text("8000")
        (group.folder / "cgroup.procs").write_text(str(jvm.pid))
        with recording(jvm, "-e", "wall", "-i", "10ms"):
            use_cpu(jvm, 0.15)
        jvm.kill()
    screen = first_screen("--thread", "main")
    assert share_of(section(screen, "Waits"), "waiting for a CPU") > 75, screen


def test_a_host_with_four_runtimes(any_jdk):
    Path("hot.js").write_text("console.log('ready'); for (let x = 0; ; x++) Math.sqrt(x);")
    Path("hot.py").write_text("print('ready', flush=True)\nwhile True: sorted(range(9999))")
    with contextlib.closing(Host()) as host:
        jvms = [host.start(f"exec {words(*any_jdk.java('Split', 600))}") for _ in range(3)]
        host.start(f"exec {words(need_program('node'), 'hot.js')}")
        host.start("exec /usr/bin/python3 hot.py")
        host.start(f"exec {words(KNOWN_CALLS, 'spin', 600)}")
        with host.recording("-i", "2ms"):
            host.use_cpu(jvms[0], 0.5)
    screen = first_screen()
    processes = section(screen, "Processes")
    assert processes[0][1].startswith("Split (3 processes): Split."), screen
    for name in "node", "python3", r"known_calls \(pid \d+\): inner_spin":
        assert share_of(processes, name) > 3, screen
    paths = section(screen, "Hot paths of Split")
    assert share_of(paths, "Split.heavy") > 2 * share_of(paths, "Split.light"), screen
