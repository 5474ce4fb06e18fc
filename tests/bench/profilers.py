"""asprof-sys and its peers, each behind the same few calls. Every one is aimed at given pids."""

import contextlib
import itertools
import os
import shutil
import signal
import time
from datetime import datetime, timezone
from pathlib import Path

import harness
from agent_harness import is_serving, wait_until
from targets import jdk

DEFAULT_INTERVAL_US = 10000
# The build folder of another version, to tell whether a change has made anything slower.
BASELINE_BUILD = os.environ.get("BASELINE_BUILD")
_serials = itertools.count()


def async_profiler_tool(name):
    """In a release, or in a source tree that has been built. None if there is none."""
    home = os.environ.get("ASYNC_PROFILER_HOME")
    return home and shutil.which(name, path=f"{home}/bin:{home}/build/bin")


class Recording:
    """`helpers` are the processes outside the target that work for the profiler."""

    def __init__(self, suffix):
        self.path = Path(f"recording-{next(_serials)}{suffix}").resolve()
        self.helpers = []

    def _stacks(self, *selection):
        return harness.collapsed(self.path, *selection)

    def samples_between(self, first, last):
        first, last = (datetime.fromtimestamp(seconds, timezone.utc).isoformat()
                       for seconds in (first, last))
        return self._stacks("--from", first, "--to", last).total()

    def whole(self, threads="main", root=r".*\.main"):
        """Of those threads' samples, and any lost ones: how many reach the root, and of how many.

        None if the file has no Java stacks."""
        if self.path.suffix == ".perf":
            return None
        stacks = self._stacks("--thread", threads)
        return stacks.holding(root).total(), stacks.total() + harness.info(self.path)["lost"]


@contextlib.contextmanager
def helped_by(command, recording):
    helper = harness.Process(command)
    try:
        while not (recording.path.exists() and recording.path.stat().st_size):
            assert helper.alive(), f"{command} failed:\n{helper.kill()}"
            time.sleep(0.01)
        recording.helpers.append(helper.pid)
        yield recording
        os.kill(helper.pid, signal.SIGINT)
        assert helper.wait() in (0, -signal.SIGINT), f"{command} failed:\n{helper.output}"
    finally:
        helper.kill()


def _listed(pids):
    return ",".join(map(str, pids))


class AsprofSys:
    def __init__(self, name, mode, program):
        self.name = name
        self.mode = mode
        self.program = program
        self.available = bool(program)

    @contextlib.contextmanager
    def record(self, *pids, interval_us=DEFAULT_INTERVAL_US, event="cpu"):
        recording = Recording(".data")
        with helped_by([self.program, "record", "-p", _listed(pids), "--java", self.mode, "-e",
                        event, "-i", f"{interval_us}us", "-f", recording.path], recording):
            if self.mode == "agent":
                wait_until(lambda: all(map(is_serving, pids)), "the agent serves")
            yield recording


class Perf:
    available = bool(shutil.which("perf"))

    def __init__(self, name, *options):
        self.name = name
        self.options = options

    def record(self, *pids, interval_us=DEFAULT_INTERVAL_US):
        recording = Recording(".perf")
        return helped_by(["perf", "record", "-p", _listed(pids), "-e", "cpu-clock", "-c",
                          interval_us * 1000, "--no-buildid", "--no-buildid-cache",
                          "--no-bpf-event", *self.options, "-o", recording.path], recording)


class AsyncProfiler:
    name = "async-profiler"
    available = bool(async_profiler_tool("asprof"))

    @contextlib.contextmanager
    def record(self, pid, interval_us=DEFAULT_INTERVAL_US, event="cpu"):
        recording = Recording(".jfr")
        asprof = async_profiler_tool("asprof")
        harness.run([asprof, "start", "-e", event, "-i", f"{interval_us}us", "-o", "jfr", "-f",
                     recording.path, pid])
        yield recording
        harness.run([asprof, "stop", pid])


class FlightRecorder:
    """With execution samples alone. It cannot sample more often than once a millisecond."""
    name = "Flight Recorder"
    available = True

    @contextlib.contextmanager
    def record(self, pid, interval_us=DEFAULT_INTERVAL_US):
        recording = Recording(".jfr")
        settings = Path("samples.jfc").resolve()
        settings.write_text(
            '<configuration version="2.0"><event name="jdk.ExecutionSample">'
            '<setting name="enabled">true</setting>'
            f'<setting name="period">{max(1, interval_us // 1000)} ms</setting>'
            '</event></configuration>')
        jcmd = [jdk().tool("jcmd"), "-J-XX:TieredStopAtLevel=1", pid]
        harness.run([*jcmd, "JFR.start", "name=bench", f"settings={settings}"])
        yield recording
        harness.run([*jcmd, "JFR.stop", "name=bench", f"filename={recording.path}"])


OUTSIDE = AsprofSys("asprof-sys", "outside", harness.ASPROF)
AGENT = AsprofSys("asprof-sys with its agent", "agent", harness.ASPROF)
BASELINE = AsprofSys("baseline", "outside", BASELINE_BUILD and Path(BASELINE_BUILD, "asprof-sys"))
ASYNC_PROFILER = AsyncProfiler()
PERF = Perf("perf dwarf", "--call-graph", "dwarf")
BARE_TICK = Perf("bare tick")
FLIGHT_RECORDER = FlightRecorder()


def available(*profilers):
    return [profiler for profiler in profilers if profiler.available]


def interleaved(rounds, *profilers):
    """Those that are there, once a round. Each round starts with another, so drift favours none."""
    present = available(*profilers)
    for start in range(rounds):
        yield from (present[(start + i) % len(present)] for i in range(len(present)))
