"""`fuse_server.py FOLDER FILE [OFFSET]` mounts a file system in which every number names a copy of
FILE. Reads from OFFSET on are never answered. With NO_FLUSH in the environment, the first close
teaches the kernel that no later one need wait for the server.

Stop the server, and the mount hangs like one whose network has gone. Its end aborts all requests.
The layouts are those of <linux/fuse.h>, version 7.23.
"""

import contextlib
import ctypes
import errno
import os
import stat
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT, INTERRUPT, BATCH_FORGET = (
    1, 2, 3, 14, 15, 18, 25, 26, 36, 42)
REQUEST_HEADER = struct.Struct("IIQQ16x")
ROOT = 1
VALID_SECONDS = 3600
MS_RDONLY = 1


def attributes(node, content):
    mode = (stat.S_IFDIR if node == ROOT else stat.S_IFREG) | 0o555
    return struct.pack("QQ44xII20x", node, len(content), mode, 1)


def answer(operation, node, body, content):
    """The reply's bytes, or None for an operation that is not served."""
    if operation == INIT:
        return struct.pack("II12xI40x", 7, 23, 4096)
    if operation == LOOKUP and body[:-1].isdigit():
        node = ROOT + 1 + int(body[:-1])
        entry = struct.pack("Q8xQQ8x", node, VALID_SECONDS, VALID_SECONDS)
        return entry + attributes(node, content)
    if operation == GETATTR:
        return struct.pack("Q8x", VALID_SECONDS) + attributes(node, content)
    if operation == READ:
        offset, size = struct.unpack_from("8xQI", body)
        return content[offset:offset + size]
    if operation == FLUSH and "NO_FLUSH" not in os.environ:
        return b""
    return {OPEN: bytes(16), RELEASE: b""}.get(operation)


def serve(folder, content, hanging_offset):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    if ctypes.CDLL(None, use_errno=True).mount(b"test", folder.encode(), b"fuse", MS_RDONLY,
                                               options.encode()):
        sys.exit(f"cannot mount: {os.strerror(ctypes.get_errno())}")
    print("ready", flush=True)
    while True:
        request = os.read(device, 1 << 20)
        _, operation, unique, node = REQUEST_HEADER.unpack_from(request)
        if operation in (FORGET, INTERRUPT, BATCH_FORGET):
            continue
        if operation == READ and (
                struct.unpack_from("8xQ", request, REQUEST_HEADER.size)[0] >= hanging_offset):
            continue
        reply = answer(operation, node, request[REQUEST_HEADER.size:], content)
        failure = -errno.ENOSYS if reply is None else 0
        # The request may have been withdrawn.
        with contextlib.suppress(FileNotFoundError):
            os.write(device, struct.pack("IiQ", 16 + len(reply or b""), failure, unique) +
                     (reply or b""))


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]).read_bytes(),
          int(sys.argv[3]) if sys.argv[3:] else 1 << 63)
