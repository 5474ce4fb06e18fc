"""A Tomcat with H2. A test module gets the fixture with `pytest_plugins = ["shop"]`."""

import contextlib
import glob
import http.client
import threading

import pytest

import harness
from agent_harness import wait_until
from harness import run

SERVER_JARS = ("/usr/share/tomcat10/lib/*", "/usr/share/tomcat10/bin/tomcat-juli.jar",
               "/usr/share/java/h2.jar")


class Shop:
    def __init__(self, process):
        self.process = process
        self.port = int(process.expect(r"ready (\d+)")[1])
        self.statuses = []

    @contextlib.contextmanager
    def loaded(self, paths, client_count):
        stop = threading.Event()

        def fetch():
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as client:
                while not stop.is_set():
                    for path in paths:
                        client.request("GET", path)
                        with client.getresponse() as response:
                            response.read()
                            self.statuses.append(response.status)

        clients = [threading.Thread(target=fetch) for _ in range(client_count)]
        for client in clients:
            client.start()
        try:
            yield
        finally:
            stop.set()
            for client in clients:
                client.join()
        assert set(self.statuses) == {200}

    def serve(self, count):
        goal = len(self.statuses) + count
        wait_until(lambda: len(self.statuses) >= goal, "the requests are served")


def command():
    """Compiles it into the current folder."""
    if not all(map(glob.glob, SERVER_JARS)):
        harness.cannot_run("it needs the packages tomcat10-common and libh2-java")
    jdk, class_path = harness.find_jdk(17), ":".join((*SERVER_JARS, "."))
    run([jdk.tool("javac"), "-cp", class_path, "-d", ".",
         harness.ROOT / "tests/workloads/shop/Shop.java"])
    return [jdk.tool("java"), "-cp", class_path, "shop.Shop"]


@pytest.fixture
def shop(start):
    return Shop(start(command(), ready=None))
