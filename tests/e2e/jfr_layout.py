"""What one chunk of a JFR file holds, as plain numbers and texts, with no key looked up."""

import collections
import struct
from pathlib import Path


class Layout:
    """`types` has each type's fields as (name, type, is a key, is an array); `pools` has the
    constants by type and key; `events` has (type, values by field) in the file's order."""

    def __init__(self, path):
        self._bytes = Path(path).read_bytes()
        size, checkpoint, self._at = struct.unpack_from(">3Q", self._bytes, 8)
        assert size == len(self._bytes)
        self._read_metadata()
        self._at = checkpoint
        self._skip(6)
        self.pools = collections.defaultdict(dict)
        for _ in range(self._number()):
            name = self._names[self._number()]
            for _ in range(self._number()):
                key = self._number()
                self.pools[name][key] = self._value(name)
        self.events = []
        start = 68
        while start < size:
            self._at = start
            start += self._number()
            if name := self._names.get(self._number()):
                self.events.append((name, self._value(name)))

    def of_type(self, type_name):
        return [values for name, values in self.events if name == type_name]

    def _number(self):
        number = 0
        for index in range(9):
            byte = self._bytes[self._at]
            self._at += 1
            number |= (byte if index == 8 else byte & 127) << 7 * index
            if byte < 128:
                break
        return number - (number >> 63 << 64)

    def _skip(self, count):
        for _ in range(count):
            self._number()

    def _text(self):
        form = self._number()
        assert form in (0, 3), "jfrconv and grafana/jfr-parser know no other form"
        size = self._number() if form else 0
        self._at += size
        return self._bytes[self._at - size:self._at].decode() if form else None

    def _element(self, texts):
        name = texts[self._number()]
        attributes = dict((texts[self._number()], texts[self._number()])
                          for _ in range(self._number()))
        return name, attributes, [self._element(texts) for _ in range(self._number())]

    def _read_metadata(self):
        self._skip(5)
        _, _, [(_, _, classes), _] = self._element([self._text() for _ in range(self._number())])
        self._names = {int(attributes["id"]): attributes["name"] for _, attributes, _ in classes}
        self.types = {
            attributes["name"]: [(field["name"], self._names[int(field["class"])],
                                  "constantPool" in field, "dimension" in field)
                                 for kind, field, _ in children if kind == "field"]
            for _, attributes, children in classes}
        assert len(self.types) == len(classes)

    def _value(self, type_name, is_key=False, is_array=False):
        if is_array:
            return [self._value(type_name, is_key) for _ in range(self._number())]
        if type_name == "java.lang.String" and not is_key:
            return self._text()
        if is_key or not self.types[type_name]:
            return self._number()
        return {name: self._value(*rest) for name, *rest in self.types[type_name]}
