"""Prints how many Java stacks of real programs reach their root, on each JDK and in both modes."""

import argparse
import contextlib
import os
import tempfile
import threading
from pathlib import Path

import harness
from agent_harness import is_serving, use_cpu, wait_until
from recorder import recording
from targets import running, serving_tomcat

JARS = Path("/usr/share/java")
SQL = """
create table orders(id int primary key, customer varchar, total decimal);
insert into orders select x, 'customer' || mod(x, 997), x * 0.37 from system_range(1, 20000);
create index on orders(customer);
select customer, sum(total) from orders group by customer order by 2 desc limit 5;
update orders set total = total + 1 where mod(id, 3) = 0;
drop table orders;
"""
CLOJURE = """(println "ready")
(while true (->> (range 20000) (map #(str "w" (mod (* % %) 1009))) frequencies (sort-by val) doall)
            (eval '(reduce + (for [x (range 100)] (* x x)))))"""


@contextlib.contextmanager
def h2(jdk):
    Path("load.sql").write_text(SQL * 2000)
    with running([jdk.tool("java"), "-showversion", "-cp", JARS / "h2.jar",
                  "org.h2.tools.RunScript", "-url", "jdbc:h2:mem:shop", "-script", "load.sql"],
                 ready=".*Server VM") as process:
        use_cpu(process, 1)
        yield process


@contextlib.contextmanager
def tomcat(jdk):
    done = threading.Event()
    with serving_tomcat(jdk) as (process, load):
        client = threading.Thread(target=lambda: [load(1) for _ in iter(done.is_set, True)])
        client.start()
        try:
            yield process
        finally:
            done.set()
            client.join()


# The oldest JDK, how to start it, the threads that count, and their root.
PROGRAMS = {
    "javac": (8, lambda jdk: running(jdk.java("JavacLoop")), "main", "JavacLoop.main"),
    "StubLoop": (8, lambda jdk: running(jdk.java("StubLoop")), "main", "StubLoop.main"),
    "H2": (11, h2, "main", "org/h2/tools/RunScript.main"),
    "Tomcat": (11, tomcat, "http-nio-*", "java/lang/Thread.run"),
    "Clojure": (8, lambda jdk: running([jdk.tool("java"), "-cp", JARS / "clojure.jar",
                                        "clojure.main", "-e", CLOJURE]),
                "main", "clojure/main.main"),
}


def measure(process, mode, threads, root, seconds):
    with recording(process, "--java", mode, "-i", "500us"):
        if mode == "agent":
            wait_until(lambda: is_serving(process.pid), "the agent serves")
        use_cpu(process, seconds)
    stacks = harness.collapsed("--thread", threads)
    whole = stacks.where(lambda stack: stack[0] == root).total()
    text = f"{100 * whole / stacks.total():.2f} % of {stacks.total():.0f}"
    counts = harness.info()["java_stacks"]
    if counts["compared"]:
        text += f" | {100 * counts['agreed'] / counts['compared']:.2f} % of {counts['compared']}"
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="of CPU time, for each figure")
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    options = parser.parse_args()
    print("| Program | JDK | Whole, outside | Whole, agent | Sources agree |")
    print("|---|---|---|---|---|")
    for name in options.programs:
        oldest, start, threads, root = PROGRAMS[name]
        for version, jdk in sorted(harness.installed_jdks().items()):
            if version < oldest:
                continue
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                with start(jdk) as process:
                    cells = [measure(process, mode, threads, root, options.seconds)
                             for mode in ("outside", "agent")]
                os.chdir("/")
            print(f"| {name} | {version} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
