"""Which of the end-to-end tests a run takes. pytest.ini describes the marks."""

import collections

import pytest

import harness

ALL_VERSIONS = sorted({*harness.JDK_VERSIONS, *harness.installed_jdks()})


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true",
                     help="run every variant of a test on every JDK, and every repetition")
    parser.addoption("--fewer-jdks", action="store_true",
                     help="run a test that is for several JDKs on one or two of them, by turns")
    parser.addoption("--before-asan", action="store_true",
                     help="leave out what `make test-asan` will run")
    parser.addoption("--one-jdk", action="store_true", help="leave out the runs on other JDKs")
    parser.addoption("--jdk", type=int, action="append", dest="jdks", metavar="VERSION",
                     help="run only the tests that are for each JDK, on this one; may be repeated")


def version_of(item):
    """The JDK that this run of a test is for, or None if it takes any."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("jdk", parameters.get("version"))


def checker(items):
    """Each variant of a marked test runs on every other JDK, and the next variant on the rest."""
    variants = collections.defaultdict(list)
    for item in items:
        if item.get_closest_marker("checkered"):
            others = dict(item.callspec.params)
            place = ALL_VERSIONS.index(others.pop("jdk"))
            known = variants[item.function]
            if others not in known:
                known.append(others)
            if (place + known.index(others)) % 2 == 0:
                continue
        yield item


def alternate(items):
    """Each variant of a test runs on one of its JDKs, and the next variant on the next. A test
    without other parameters keeps its newest JDK too."""
    variants = collections.defaultdict(dict)
    for item in items:
        if isinstance(version := version_of(item), int):
            others = [(name, repr(value)) for name, value in item.callspec.params.items()
                      if name not in ("jdk", "version")]
            variants[item.function, *others][version] = item
    left_out = set()
    for turn, ((_, *others), runs) in enumerate(variants.items()):
        versions = sorted(runs)
        kept = {versions[turn % len(versions)]} | (set() if others else {versions[-1]})
        left_out |= {item for version, item in runs.items() if version not in kept}
    return [item for item in items if item not in left_out]


def is_for_usual_jdk(item):
    return version_of(item) in (None, harness.usual_jdk_version())


def runs_under_asan(item):
    return is_for_usual_jdk(item) and any(map(item.get_closest_marker, ("quick", "threaded")))


def pytest_collection_modifyitems(config, items):
    if versions := config.getoption("jdks"):
        if missing := set(versions) - set(harness.installed_jdks()):
            raise pytest.UsageError(f"no JDK {min(missing)} in {harness.JDKS} or /usr/lib/jvm")
        items[:] = [item for item in items if version_of(item) in versions]
    elif config.getoption("one_jdk"):
        items[:] = filter(is_for_usual_jdk, items)
    elif not config.getoption("exhaustive"):
        items[:] = alternate(items) if config.getoption("fewer_jdks") else checker(items)
    if config.getoption("before_asan"):
        items[:] = [item for item in items if not runs_under_asan(item)]
