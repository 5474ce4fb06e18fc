"""Thread dumps by `asprof-sys threads` and by jstack, in forms that can be compared."""

import json
import re

import harness


def dump(pid):
    return json.loads(harness.asprof("threads", "-p", pid, "--json").stdout)


def named(threads, name):
    [thread] = [each for each in threads["threads"] if each["name"] == name]
    return thread


def frames(thread, kind="java"):
    return [frame["name"] for frame in thread["stack"] if frame["kind"] == kind]


def deadlocks(threads):
    return sorted(sorted(member["name"] for member in each) for each in threads["deadlocks"])


def java_views(threads):
    """By a thread's id: its state, Java frames from the leaf, and its lock's class and owner."""
    def view(thread):
        waits = thread["waits"] or {"class": None, "owner": None}
        stack = [(frame["name"], frame["line"]) for frame in reversed(thread["stack"])
                 if frame["kind"] == "java"]
        return thread["state"], stack, waits["class"], (waits["owner"] or {}).get("id")

    return {thread["id"]: view(thread) for thread in threads["threads"] if thread["id"]}


def without_hidden_suffix(name):
    return re.sub(r"(\$\$Lambda)\$\d+", r"\1", re.sub(r"/(0x\w+|\d+)(?=\.)", "", name))


def jstack_views(jdk, pid):
    """As java_views. jstack names no owner, but lists what each thread holds."""
    text = harness.run([jdk.tool("jstack"), "-l", pid]).stdout.split("\nJNI global ref")[0]
    parts = re.split(r'^"(?:.|\n(?!"))*?" #(\d+) ', text, flags=re.MULTILINE)
    entries = dict(zip(map(int, parts[1::2]), parts[2::2]))
    owners = {address: id for id, entry in entries.items()
              for address in re.findall(r"- (?:locked )?<(0x\w+)>", entry)
              if not re.search(f"waiting (on|to re-lock in wait..) <{address}>", entry)}

    def view(entry):
        stack = [(without_hidden_suffix(name), int(line) if line else None) for name, line in
                 re.findall(r"^\tat ([^(]+)\(.*?(?::(\d+))?\)$", entry, re.MULTILINE)]
        lock = re.search(r"- (?:waiting|parking).*? <(0x\w+)> \(a (.*)\)", entry)
        if not lock and "<no object reference available>" in entry:
            lock = re.search(r"- locked <(0x\w+)> \(a (.*)\)", entry)
        state = re.search(r"Thread.State: (\w+)", entry)[1]
        is_owned = lock and "on object monitor)" not in entry or state == "BLOCKED"
        return state, stack, lock and lock[2], owners.get(lock[1]) if is_owned else None

    return {id: view(entry) for id, entry in entries.items()}
