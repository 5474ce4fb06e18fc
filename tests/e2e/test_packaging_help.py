"""The man page and the completions, as man, bash and zsh show them, against the program's help."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from harness import ASPROF, BUILD, NEW_PID_NAMESPACE, asprof, need_program, need_root, run

GENERATED = BUILD / "packaging"

# Each makes Tab print the candidates, one to a line behind `offer:`, and then `done`.
SETUP = {
    "bash": f"""
        source {GENERATED}/bash
        spy() {{ _asprof_sys "$@"; echo; printf 'offer:%s\\n' "${{COMPREPLY[@]}}"; echo done; }}
        complete -F spy asprof-sys""",
    "zsh": """
        fpath=($PWD $fpath); autoload compinit; compinit -u -D
        compadd() {
            local -a found
            if ((${@[(I)-[ODA]]})); then builtin compadd "$@"; return; fi
            builtin compadd -O found "$@"
            print -l '' offer:$^found
            builtin compadd "$@"
        }
        spy() { zle complete-word; print -l '' done; }
        zle -N spy; bindkey '^I' spy; unsetopt auto_list""",
}


class Shell:
    """An interactive shell on a terminal, in a PID namespace so that it finds only its own JVMs."""

    def __init__(self, name, folder):
        shutil.copy(GENERATED / "zsh", folder / "_asprof-sys")
        (folder / "setup").write_text(SETUP[name])
        self.terminal, inner = pty.openpty()
        self.popen = subprocess.Popen(
            [*NEW_PID_NAMESPACE, "setsid", "--ctty", need_program(name),
             "--norc" if name == "bash" else "-f"], stdin=inner, stdout=inner, stderr=inner,
            cwd=folder,
            env={"PATH": f"{ASPROF.parent}:{os.environ['PATH']}", "TERM": "dumb", "HISTFILE": ""})
        os.close(inner)
        self.run("source ./setup")

    def type(self, keys, awaited="done"):
        os.write(self.terminal, keys.encode())
        output = ""
        while not re.search(f"[\r\n]{awaited}\r\n", output):
            assert select.select([self.terminal], [], [], 60)[0], output
            output += os.read(self.terminal, 65536).decode()
        return output

    def run(self, command, awaited="ran"):
        self.type(f"\x15{command}\n" + ("echo; echo ran\n" if awaited == "ran" else ""), awaited)

    def offers(self, line):
        offered = re.findall(r"offer:(\S+)", self.type(f"\x15asprof-sys {line}\t"))
        return {word.rsplit(",", 1)[-1] for word in offered}


@pytest.fixture(scope="module", params=SETUP)
def shell(request, tmp_path_factory):
    need_root()
    started = Shell(request.param, tmp_path_factory.mktemp("shell"))
    yield started
    started.popen.kill()
    started.popen.wait()
    os.close(started.terminal)


def commands():
    return re.findall(r"^  ([a-z-]+)  +[A-Z]", asprof("--help").stdout, re.MULTILINE)


def long_options(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", asprof(command, "--help").stdout,
                          re.MULTILINE))


def test_the_man_page_renders_cleanly_with_each_option_under_its_command():
    result = run([need_program("man"), "--warnings", "-l", GENERATED / "man"],
                 env={**os.environ, "MANWIDTH": "80", "LC_ALL": "C"})
    assert not result.stderr
    sections = dict(re.findall(r"^   ([a-z-]+) (.*?)(?=^ {0,3}\S)", result.stdout, re.M | re.S))
    assert list(sections) == commands() and "record" in sections
    text = " ".join(result.stdout.split())
    for command, section in sections.items():
        assert long_options(command) <= set(re.findall(r"--[a-z-]+", section))
        for words in re.findall(r"^.{27} (\S.*)", asprof(command, "--help").stdout, re.MULTILINE):
            assert " ".join(words.split()) in text


def test_completion_offers_each_command_and_its_options(shell):
    assert shell.offers("") - {"--help", "--version"} == set(commands())
    for command in commands():
        assert shell.offers(f"{command} --") == long_options(command) | {"--help"}


@pytest.mark.parametrize("line, one", [("record --java", "outside"), ("record --sampler", "perf"),
                                       ("report -o", "flamegraph"), ("report --state", "sleeping")])
def test_completion_offers_the_values_that_a_refusal_lists(shell, line, one):
    refusal = asprof(*line.split(), "wrong", status=2).stderr
    listed = re.search(r".*(?:one of|are|give|use) (.*) \(see", refusal)[1]
    values = set(re.findall(r"[a-z-]+", listed)) - {"or", "and"}
    assert one in values and shell.offers(f"{line} ") == values


def test_completion_offers_events_and_running_jvms(shell, any_jdk):
    assert shell.offers("record -e cpu,wa") == {"wall"}
    assert shell.offers("record --java=ou") == {"outside"}
    shell.run(" ".join(map(str, any_jdk.java("Split", 120, "&"))), awaited=".*ready")
    assert shell.offers("record -p Sp") == {"Split"}
    shell.run("kill $!")


@pytest.mark.parametrize("shell", ["zsh"], indirect=True)
def test_completion_turns_to_the_recorded_command_after_two_dashes(shell):
    assert shell.offers("record -d 3 -- unshar") == {"unshare"}
