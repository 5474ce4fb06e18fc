"""The sender of --push, against a stand-in for Pyroscope on the loopback interface."""

import base64
import json
import os
import random
import re
import signal
import ssl
import time
from pathlib import Path

import pytest

from harness import ASPROF, BUILD, Stacks, collapsed, info, need_program, run
from pyroscope import Server, failure
from synthetic import SECOND, Sample, java, write_recording


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    for name in [name for name in os.environ if name.startswith("ASPROF_PUSH_")]:
        monkeypatch.delenv(name)
    with Server() as made:
        yield made


def driver(url, *labels, queue_bytes=0, wait_ms=60_000, credentials=""):
    return [BUILD / "push-driver", url, queue_bytes, wait_ms, credentials, *labels]


def period(count=5, path="period.data", age=0, **details):
    when = time.time_ns() - age * SECOND
    return write_recording([Sample(("main", f"work{count}"), count, time=when, **details)], path)


def push(command, *paths):
    """The counts that are not 0, and the messages."""
    result = run(command, input="".join(f"{path}\n" for path in paths))
    return {key: count for key, count in json.loads(result.stdout).items() if count}, result.stderr


def finish(process):
    process.popen.stdin.close()
    assert process.wait() == 0
    return json.loads(process.output.splitlines()[-1])


@pytest.mark.quick
def test_each_service_and_event_gets_a_body_that_pprof_opens(server):
    now = time.time_ns()
    main = java("shop/Main.main")
    write_recording([
        Sample((main, java("shop/Cart.add")), 3, time=now),
        Sample((main, java("shop/Cart.add")), 4, pid=101, tid=7, time=now + 2 * SECOND),
        Sample((main,), 2, weight=4096, event="alloc", time=now),
        Sample(("loop",), 5, pid=7, process="my {odd}, name", time=now),
        Sample(("flush",), 1, pid=8, process="kworker/0:1", time=now),
        Sample(("flush",), 1, pid=9, process="kworker/1:3", time=now)])
    counts, _ = push(driver(server.listen().url + "/ingest/", "env=a&b=c é"), "asprof.data")
    assert counts == {"sent": 16}
    assert [(sent.service, sent.stacks()) for sent in server.pushes] == [
        ("app.Main", {("shop/Main.main", "shop/Cart.add"): 7}),
        ("app.Main", {("shop/Main.main",): 2}),
        ("my__odd___name", {("loop",): 5}), ("kworker", {("flush",): 2})]
    cpu, alloc = server.pushes[:2]
    assert cpu.labels == {"env": "a&b=c é"}
    assert (int(cpu.query["from"]), int(cpu.query["until"])) == (now // SECOND, now // SECOND + 3)
    assert "cpu/nanoseconds" in (raw := cpu.pprof("-raw")) and " 70000000:" in raw
    assert "tid" not in raw and "pid" not in raw
    assert "alloc_space/bytes" in alloc.pprof("-raw")


def test_events_go_under_the_server_s_standard_types(server):
    events = ["cpu", "wall", "alloc", "live", "lock", "page-faults"]
    write_recording([Sample(("main",), 2, weight=9000, event=event, time=time.time_ns(),
                            observed=100 if event in ("alloc", "live", "lock") else 0)
                     for event in events])
    assert push(driver(server.listen().url), "asprof.data")[0] == {"sent": 12}
    assert [sent.profile_types() for sent in server.pushes] == [
        ["process_cpu:samples:count:cpu:nanoseconds",
         "process_cpu:cpu:nanoseconds:cpu:nanoseconds"],
        ["wall:samples:count:wall:nanoseconds", "wall:wall:nanoseconds:wall:nanoseconds"],
        ["memory:alloc_objects:count:space:bytes", "memory:alloc_space:bytes:space:bytes"],
        ["memory:inuse_objects:count:space:bytes", "memory:inuse_space:bytes:space:bytes"],
        ["mutex:contentions:count:contentions:count", "mutex:delay:nanoseconds:contentions:count"],
        ["page_faults:page_faults:nanoseconds:page_faults:nanoseconds"]]
    values = [re.search(r"^([ \d]+): 1 $", sent.pprof("-raw"), re.M)[1].split()
              for sent in server.pushes]
    assert values == [["2", "9000"]] * 2 + [["90", "9000"]] * 3 + [["9000"]]


def test_a_stack_too_deep_for_the_server_keeps_its_leaf_and_is_marked(server):
    frames = tuple(f"f{depth}" for depth in range(1001))
    write_recording([Sample(frames, 2, time=time.time_ns()),
                     Sample(frames[:1000], 3, time=time.time_ns())])
    push(driver(server.listen().url), "asprof.data")
    assert server.pushes[0].stacks() == {("[truncated]", *frames[2:]): 2, frames[:1000]: 3}


def test_samples_from_hours_ago_go_with_the_period_that_holds_them(server):
    now = time.time_ns()
    write_recording([Sample(("main",), 2, event="live", time=now - 7200 * SECOND),
                     Sample(("main",), 3, time=now)])
    assert push(driver(server.listen().url), "asprof.data")[0] == {"sent": 5}


def test_a_given_service_name_keeps_the_process_as_a_label(server):
    push(driver(server.listen().url, "service_name=shop"), period())
    assert [(sent.service, sent.labels) for sent in server.pushes] == [
        ("shop", {"process": "app.Main"})]


@pytest.mark.parametrize("stacks, name_bytes", [(17_000, 4), (1500, 2400)], ids=["many", "large"])
def test_a_profile_beyond_the_server_s_limits_goes_in_parts(server, stacks, name_bytes):
    Path("big.txt").write_text("".join(f"a;{i:0{name_bytes}x} 2\n" for i in range(stacks)))
    counts, _ = push(driver(server.listen().url), "big.txt")
    assert counts == {"sent": 2 * stacks} and len(server.pushes) == 2
    assert len(server.attempts) == 2  # None has met the rate limit.
    assert sum(len(sent.field(2)) for sent in server.pushes) == stacks
    assert server.pushes[0].field(9) != server.pushes[1].field(9)


def test_the_queue_drains_once_the_server_is_back_even_if_the_files_are_gone(server, start):
    sender = start(driver(server.url), ready=None)
    for count in (1, 2, 3):
        sender.send(period(count))
        sender.expect("submitted")
        os.remove("period.data")
    if "cannot reach" not in sender.output:
        sender.expect("asprof-sys: cannot reach")
    server.listen()
    sender.expect("asprof-sys: pushing to .* works again")
    assert finish(sender) == {"sent": 6, "refused": 0, "dropped": 0, "periods": 0}
    assert [b"work%d" % n in sent.field(6) for n, sent in enumerate(server.pushes, 1)] == [True] * 3
    assert sender.output.count("cannot reach") == 1


def test_a_server_that_hangs_holds_up_neither_the_caller_nor_the_end(server):
    server.listen().answering.clear()
    began = time.monotonic()
    counts, _ = push(driver(server.url, wait_ms=500), period(5), "period.data")
    assert counts.get("dropped", 0) + 5 * counts.get("periods", 0) == 10
    assert time.monotonic() - began < 20  # A request's own limit is 30 s.


def test_a_name_lookup_that_hangs_does_not_hold_up_the_end(server, start):
    sender = start(["env", f"LD_PRELOAD={BUILD}/workloads/libslow_lookup.so",
                    *driver("http://pyroscope.invalid", wait_ms=1)], ready=None)
    sender.send(period())
    sender.expect("looking up")
    began = time.monotonic()
    assert finish(sender) == {"sent": 0, "refused": 0, "dropped": 5, "periods": 0}
    assert time.monotonic() - began < 20


def test_a_full_queue_drops_the_oldest_and_counts_it(server, start):
    noise = random.Random(1)
    sender = start(driver(server.url, queue_bytes=25_000), ready=None)
    for count in (1, 10, 100):
        sample = Sample((noise.randbytes(8000).hex(),), count, time=time.time_ns())
        sender.send(write_recording([sample], f"{count}.data"))
    sender.expect("asprof-sys: dropping the oldest .* the queue is full")
    server.listen()
    assert finish(sender) == {"sent": 110, "refused": 0, "dropped": 1, "periods": 0}


def test_what_is_too_old_or_unreadable_is_counted_and_not_sent(server):
    Path("junk.data").write_bytes(bytes(100))
    counts, messages = push(driver(server.listen().url), period(age=4000), "junk.data")
    assert counts == {"dropped": 5, "periods": 1} and not server.attempts
    assert "an hour old" in messages and "cannot push: a period" in messages


def test_a_busy_server_is_asked_again_no_sooner_than_it_says(server):
    answers = [(429, {"Retry-After": 1}, "rate limit"), None]
    server.objection = lambda _: answers.pop(0)
    counts, messages = push(driver(server.listen().url), period())
    assert counts == {"sent": 5} and "answered 429 (rate limit); trying again" in messages
    assert server.attempts[1] - server.attempts[0] >= 1


def test_a_422_is_final_only_if_the_request_is_at_fault(server):
    answers = [failure("unavailable: no ingester"), failure("resource_exhausted: push rate limit"),
               None, failure("invalid_argument: label value too long")]
    server.objection = lambda _: answers.pop(0)
    assert push(driver(server.listen().url), period())[0] == {"sent": 5}
    counts, messages = push(driver(server.url), period())
    assert counts == {"refused": 5} and "too long" in messages and "server's limits" in messages


def test_one_series_that_always_fails_holds_up_no_other(server, start):
    server.objection = lambda sent: sent.service == "bad" and (500, {}, "no")
    sender = start(driver(server.listen().url, wait_ms=1), ready=None)
    sender.send(period(1, "1.data", process="bad"))
    sender.send(period(2, "2.data"))
    sender.expect("asprof-sys: pushing to .* works again")
    assert finish(sender) == {"sent": 2, "refused": 0, "dropped": 1, "periods": 0}


@pytest.mark.parametrize("status, remedy", [(401, "ASPROF_PUSH_USER"), (413, "limits"),
                                            (307, "check the URL")])
def test_a_refusal_is_final_and_explained(server, status, remedy):
    server.objection = lambda _: (status, {"Location": f"{server.url}/ingest"}, "no\x1b[2J\nmore")
    counts, messages = push(driver(server.listen().url), period())
    assert counts == {"refused": 5} and len(server.attempts) == 1
    assert f"answered {status} (no\\x1b[2J); " in messages and remedy in messages


def test_credentials_come_from_the_environment_or_a_file(server, monkeypatch):
    monkeypatch.setenv("ASPROF_PUSH_TENANT", "shop")
    Path("basic").write_text("# mine\nOTHER=1\nASPROF_PUSH_USER=17\r\n"
                             "export ASPROF_PUSH_PASSWORD=\"a:b c=\"\n")
    push(driver(server.listen().url, credentials="basic"), period())
    monkeypatch.setenv("ASPROF_PUSH_TOKEN", "made-up")
    push(driver(server.url), period())
    assert [(sent.headers["Authorization"], sent.headers["X-Scope-OrgID"])
            for sent in server.pushes] == [
        ("Basic " + base64.b64encode(b"17:a:b c=").decode(), "shop"), ("Bearer made-up", "shop")]


def test_https_needs_a_trusted_certificate(server, monkeypatch, start):
    run([need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=t",
         "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = server.listen().url.replace("http", "https")
    doubting = start(driver(url), ready=None)
    doubting.send(period())
    doubting.expect("asprof-sys: cannot reach .*certificate")
    monkeypatch.setenv("CURL_CA_BUNDLE", "cert.pem")
    assert push(driver(url), "period.data")[0] == {"sent": 5} and len(server.pushes) == 1


@pytest.mark.parametrize("url, labels, environment, words", [
    ("127.0.0.1:1", [], {}, "not a server's URL"),
    ("http://me:made-up@127.0.0.1:1", [], {}, "holds credentials"),
    (None, ["env"], {}, "is not NAME=VALUE"), (None, ["__name__=x"], {}, "is not NAME=VALUE"),
    (None, ["a=b,c=d"], {}, "without , { or }"), (None, ["a=1", "a=2"], {}, "given twice"),
    (None, [f"a{i}=1" for i in range(21)], {}, "at most 20"),
    (None, [], {"ASPROF_PUSH_TOKEN": "made-up\r\nX: y"}, "control character"),
    (None, [], {"ASPROF_PUSH_PASSWORD": "made-up"}, "set both"),
])
def test_wrong_settings_fail_at_the_start_and_show_no_secret(server, url, labels, environment,
                                                             words):
    message = run(driver(url or server.url, *labels), status=1,
                  env={**os.environ, **environment}).stderr
    assert words in message and "made-up" not in message and message.count("\n") == 1


def test_the_program_starts_without_libcurl():
    assert "curl" not in run(["ldd", ASPROF]).stdout


def test_ten_rotations_with_an_outage_lose_nothing_and_stay_within_keep(root, server, start,
                                                                        on_cpu):
    busy = start(["sh", "-c", "trap 'echo done; read line' USR1; echo ready; read line; "
                              "while :; do :; done"])
    recorder = start([ASPROF, "record", "-p", busy.pid, "-i", "2ms", "--loop", "1s", "--keep", "5k",
                      "-f", "run-%t.data", "--push", server.url, "--label", "env=test"], ready=None)
    seen = set()

    def await_files(count):
        while len(seen) < count:
            assert recorder.alive(), recorder.kill()
            seen.update(Path().glob("run-*.data"))
            time.sleep(0.05)

    await_files(1)
    before = busy.cpu_seconds()
    busy.send()
    recorder.expect("asprof-sys: cannot reach")
    await_files(4)
    server.listen()
    await_files(11)
    busy.popen.send_signal(signal.SIGUSR1)
    busy.expect("done")
    used = busy.cpu_seconds() - before
    recorder.popen.send_signal(signal.SIGINT)
    assert recorder.wait() == 0

    pushed = sum((sent.stacks() for sent in server.pushes), Stacks()).total()
    assert pushed * 0.002 == on_cpu(used, rel=0.03 + 4 * (0.002 / used) ** 0.5)
    assert f"pushed {pushed} samples; 0 refused, 0 dropped, 0 periods" in recorder.output
    assert {sent.service for sent in server.pushes} == {"sh"}
    assert server.pushes[0].labels.items() >= {"host": os.uname().nodename, "env": "test"}.items()
    kept = sorted(Path().glob("run-*.data"))
    assert sum(path.stat().st_size for path in kept) <= 5 << 10 and min(seen) not in kept
    assert [info(path)["warnings"] for path in kept] == [[]] * len(kept) != []
    left = collapsed(*kept).total()
    summary = re.search(r"Recorded (\d+) samples in (\S+) s to .*\nRemoved: \d+ more files, with "
                        r"(\d+) samples", recorder.output)
    assert (int(summary[1]), int(summary[3])) == (left, pushed - left)
    assert float(summary[2]) == pytest.approx(info(*kept)["duration_seconds"], abs=0.5)


@pytest.mark.threaded
def test_a_long_period_is_sent_while_it_is_recorded(root, server, start):
    busy = start(["sh", "-c", "echo ready; while :; do :; done"])
    recorder = start([ASPROF, "record", "-p", busy.pid, "--loop", "2h", "-f", "run-%t.data",
                      "--push", server.listen().url, "--push-every", "1s"], ready=None)
    while len(server.pushes) < 2:
        assert recorder.alive(), recorder.kill()
        time.sleep(0.05)
    recorder.popen.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    [path] = Path().glob("run-*.data")
    assert sum(sent.stacks().total() for sent in server.pushes) == collapsed(path).total()
    assert info(path)["warnings"] == []
