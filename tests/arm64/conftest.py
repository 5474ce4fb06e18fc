"""Fixtures for the tests in an arm64 guest. Each test runs in an empty folder of its own."""

import pytest

import arm_guest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def guest():
    with arm_guest.Guest() as machine:
        yield machine


@pytest.fixture(scope="session")
def counted_guest():
    with arm_guest.Guest(counted=True) as machine:
        yield machine


@pytest.fixture(scope="session")
def signing_guest():
    with arm_guest.Guest(cpu=arm_guest.SIGNING_CPU, counted=True) as machine:
        yield machine


@pytest.fixture(params=arm_guest.JDKS, ids=lambda version: f"jdk{version}")
def java(request):
    """Runs the test once for each JDK, with the start of its command line."""
    return arm_guest.java(request.param)
