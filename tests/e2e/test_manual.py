"""The manual, against itself, the sources that cite it and the program's help."""

import functools
import re

import pytest

from harness import ROOT, asprof

pytestmark = pytest.mark.quick

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
SOURCE_FOLDERS = ("bpf", "collector", "jvmagent", "packaging", "symbolizer", "tests")


@functools.cache
def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@functools.cache
def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    assert [f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
            for page in PAGES for target, anchor in links(page)
            if not target.is_file() or anchor and anchor not in anchors(target)] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [README]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
    assert sorted(reached) == sorted(PAGES)


def test_every_page_that_a_source_file_cites_exists():
    sources = [ROOT / "Makefile", *(file for folder in SOURCE_FOLDERS
                                    for file in (ROOT / folder).rglob("*")
                                    if file.is_file() and "node_modules" not in file.parts)]
    cited = {(file, page.decode()) for file in sources
             for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())}
    assert cited and [(file, page) for file, page in cited if not (ROOT / page).is_file()] == []


def test_every_command_and_option_of_the_help_is_in_the_reference():
    commands = re.findall(r"^  ([a-z-]+)  +[A-Z]", asprof("--help").stdout, re.MULTILINE)
    options = {option for command in commands
               for spellings in re.findall(r"^ {2,6}((?:-\w, )?--[a-z-]+)",
                                           asprof(command, "--help").stdout, re.MULTILINE)
               for option in spellings.split(", ")}
    assert "record" in commands and {"-p", "--pid", "--json"} <= options
    documented = {word for page in ROOT.glob("docs/reference/*.md")
                  for word in re.findall(r"`([\w-]+)[` ]", prose(page))}
    assert {*commands, *options} - documented == set()
