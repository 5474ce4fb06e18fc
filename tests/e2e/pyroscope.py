"""A loopback stand-in for Pyroscope's POST /ingest, with the rules that its source has."""

import gzip
import json
import re
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness import Stacks, find_pprof, run

# The server's default limits.
BURST_BYTES = 2 << 20
BYTES_PER_SECOND = 4 << 20
MOST_SAMPLES = 16000
MOST_LABELS = 30
OLDEST_SECONDS = 3600
NEWEST_SECONDS = 600

# A profile is named after the first of its sample types that holds one of these.
NAME_RULES = [("cpu|^samples$", "process_cpu"), ("alloc_|inuse_|^space$|^objects$", "memory"),
              ("mutex_|^contentions$|^delay$", "mutex"), ("block_", "block")]


def failure(cause):
    """The answer to whatever fails behind the handler; before 2.2, to the rate limit too."""
    message = f"pushing IngestInput-pprof failed push series with index 0 and id  failed: {cause}"
    return 422, {}, json.dumps({"code": "unknown", "message": message}, separators=",:")


def take_varint(data, at):
    value = shift = 0
    while data[at] >= 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def top_fields(message):
    """The numbers and values of a protobuf message's varint and length-delimited fields."""
    at = 0
    while at < len(message):
        key, at = take_varint(message, at)
        value, at = take_varint(message, at)
        if key & 7 == 2:
            value, at = message[at:at + value], at + value
        yield key >> 3, value


@dataclass
class Push:
    service: str
    labels: dict
    query: dict
    headers: Message
    body: bytes

    def field(self, number):
        return [value for key, value in top_fields(gzip.decompress(self.body)) if key == number]

    def profile_types(self):
        """Under which the server files the values, as Grafana lists them."""
        strings = [text.decode() for text in self.field(6)]
        *values, period = [[strings[index] for _, index in top_fields(message)]
                           for message in self.field(1) + self.field(11)]
        kinds = [kind for kind, _ in values]
        names = [name for kind in kinds for rule, name in NAME_RULES if re.search(rule, kind)]
        name = "wall" if "wall" in kinds else (names + kinds[-1:])[0]
        return [":".join([name, *value, *period]) for value in values]

    def pprof(self, *options):
        Path("pushed.pb.gz").write_bytes(self.body)
        return run([find_pprof(), "-symbolize=none", *options, "pushed.pb.gz"]).stdout

    def stacks(self):
        """As `go tool pprof` reads them."""
        stacks = Stacks()
        for trace in re.split(r"-+\+-+\n", self.pprof("-traces", "-sample_index=0"))[1:-1]:
            count, frames = trace.split(maxsplit=1)
            stacks[tuple(line.strip() for line in reversed(frames.splitlines()))] += int(count)
        return stacks


def parse(path, headers, body):
    """Returns the push, or raises ValueError with what the server would object to."""
    query = {name: values[0] for name, values in parse_qs(urlsplit(path).query).items()}
    name = re.fullmatch(r"([\w.-]+)\{(.*)\}", query.get("name", ""), re.ASCII)
    if not name or query.get("format") != "pprof":
        raise ValueError("bad name or format")
    labels = dict(pair.split("=", 1) for pair in name[2].split(",") if pair)
    if len(labels) > MOST_LABELS or not all(re.fullmatch(r"[A-Za-z_]\w*", key) for key in labels):
        raise ValueError("bad labels")
    push = Push(name[1], labels, query, headers, body)
    if not -NEWEST_SECONDS < time.time() - push.field(9)[0] / 1e9 < OLDEST_SECONDS:
        raise ValueError("outside of ingestion window")
    if len(gzip.decompress(body)) > BURST_BYTES or len(push.field(2)) > MOST_SAMPLES:
        raise ValueError("the profile is too large")
    return push


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server = self.server
        server.attempts.append(time.monotonic())
        server.answering.wait()
        status, headers, text = 200, {}, ""
        try:
            push = parse(self.path, self.headers, body)
            if urlsplit(self.path).path != "/ingest":
                status, text = 404, "404 page not found"
            elif objection := server.objection(push):
                status, headers, text = objection
            elif not server.admits(len(gzip.decompress(body))):
                status, headers, text = failure("resource_exhausted: push rate limit exceeded")
            else:
                server.pushes.append(push)
        except ValueError as problem:
            status, headers, text = failure(f"invalid_argument: {problem}")
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Holds its port from the start, but refuses connections until `listen`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.pushes = []
        self.attempts = []
        # From a push to None, or to the status, headers and text of an error.
        self.objection = lambda push: None
        self.answering = threading.Event()
        self.answering.set()
        self.listening = False
        self.allowance = BURST_BYTES, time.monotonic()

    def admits(self, size):
        """The rate limit: a token bucket of unpacked bytes."""
        (tokens, then), now = self.allowance, time.monotonic()
        tokens = min(BURST_BYTES, tokens + (now - then) * BYTES_PER_SECOND)
        self.allowance = tokens - (size if size <= tokens else 0), now
        return size <= tokens

    def listen(self):
        self.server_activate()
        self.listening = True
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *problem):
        self.answering.set()
        if self.listening:
            self.shutdown()
        self.server_close()
