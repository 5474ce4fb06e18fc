"""Decodes OTLP profiles, and stands in for a server that takes them."""

import collections
import gzip
from http.server import BaseHTTPRequestHandler

from pyroscope import take_varint

Row = collections.namedtuple("Row", "resource type stack attributes link value")


def packed(parts):
    data, at = b"".join(parts), 0
    while at < len(data):
        number, at = take_varint(data, at)
        yield number


def fields(data):
    """From each field's number to the list of its values."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = take_varint(data, at)
        if tag & 7 == 1:
            value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
        else:
            value, at = take_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def any_value(data):
    value = fields(data)
    return value[1][0].decode() if value[1] else value[3][0]


def unique(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def read_rows(message):
    """One for each sample. A stack has the names of its functions, from the root."""
    top = fields(message)
    tables = fields(top[2][0])
    assert [tables[number][0] for number in (1, 2, 3, 5, 6, 7)] == 6 * [b""]
    texts = [text.decode() for text in tables[5]]
    functions = [texts[sum(fields(each)[1])] for each in tables[3]]
    locations = [None, *(functions[fields(fields(each)[3][0])[1][0]] for each in tables[2][1:])]
    attributes = [None, *((texts[pair[1][0]], any_value(pair[2][0]))
                          for pair in map(fields, tables[6][1:]))]
    links = [None, *((link[1][0].hex(), link[2][0].hex()) for link in map(fields, tables[4][1:]))]
    rows = []
    for process in map(fields, top[1]):
        resource = unique((pair[1][0].decode(), any_value(pair[2][0]))
                          for pair in map(fields, fields(process[1][0])[1]))
        for profile in map(fields, fields(process[2][0])[2]):
            kind = fields(profile[1][0])
            for sample in map(fields, profile[2]):
                stack = [locations[index] for index in packed(fields(tables[7][sample[1][0]])[1])]
                [value] = packed(sample[4])
                rows.append(Row(resource, f"{texts[kind[1][0]]}/{texts[kind[2][0]]}",
                                tuple(reversed(stack)),
                                unique(attributes[index] for index in packed(sample[2])),
                                links[sum(sample[3])], value))
    return rows


def read_build_ids(message):
    """From each pid to the libraries in its stacks, as pairs of a name and a build id or None."""
    top = fields(message)
    tables = fields(top[2][0])
    texts = [text.decode() for text in tables[5]]

    def library_at(location):
        mapping = fields(tables[1][sum(fields(tables[2][location])[1])])
        attributes = {texts[pair[1][0]]: any_value(pair[2][0])
                      for pair in (fields(tables[6][index]) for index in mapping[5])}
        return texts[sum(mapping[4])], attributes.get("process.executable.build_id.gnu")

    found = {}
    for process in map(fields, top[1]):
        [pid] = (any_value(pair[2][0]) for pair in map(fields, fields(process[1][0])[1])
                 if pair[1] == [b"process.pid"])
        found.setdefault(pid, set()).update(
            library_at(location) for profile in map(fields, fields(process[2][0])[2])
            for sample in map(fields, profile[2])
            for location in packed(fields(tables[7][sample[1][0]])[1]))
    return found


class Handler(BaseHTTPRequestHandler):
    """For the server of pyroscope.py, whose `pushes` then are unpacked messages."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_right = (self.path, self.headers["Content-Type"], self.headers["Content-Encoding"]) == (
            "/v1development/profiles", "application/x-protobuf", "gzip")
        status = self.server.objection(body) or (200 if is_right else 400)
        if status == 200:
            self.server.pushes.append(gzip.decompress(body))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass
