"""The wire protocol without liballot, so that a test can send what no client would.

Python's ssl module has no pre-shared keys, so `openssl s_client` carries the bytes.
"""

import itertools
import os
import select
import struct
import subprocess

import msgpack
import yaml

from harness.waiting import PATIENCE

# From src/wire/messages.h, src/core/commands.h and src/base/error.h.
KIND, CALL, BODY, REQUEST_ID, STALE, CODE, TEXT = range(1, 8)
BUDGET_SET, SUBMIT, QUERY_BUDGETS, PING, REPLY, RESET = 6, 7, 258, 512, 768, 769
WORKING = 775
REFUSED, UNAVAILABLE, DENIED, MALFORMED = 1, 3, 5, 7
REQUEST_BYTES_MAX = 4 << 20


def frame(payload):
    return struct.pack(">I", len(payload)) + payload


def unpack(data):
    return msgpack.unpackb(data, strict_map_key=False) if data else {}


def credentials(config):
    """The identity and key in a configuration file, as arguments for Session."""
    settings = yaml.load(config.read_text(), yaml.BaseLoader)
    return {"identity": settings["identity"], "key": settings["key"]}


class Session:
    """One TLS connection to a replica."""

    def __init__(self, address, identity, key, protocol="allot/1", tls=("-tls1_3",)):
        argv = ["openssl", "s_client", "-quiet", "-connect", address, *tls]
        argv += ["-psk_identity", identity, "-psk", key] if identity else []
        argv += ["-alpn", protocol] if protocol else []
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        self._calls = itertools.count(1)
        self.reassurances = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.__exit__(None, None, None)

    def write(self, data):
        """Send bytes. If the replica has hung up, the next read says so."""
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._process.stdin.write(rest):]
        except BrokenPipeError:
            pass

    def send(self, kind, body=None, request_id=None):
        """Send a request, and return its call number. The body is a dict by field, or bytes."""
        call = next(self._calls)
        encoded = body if isinstance(body, bytes) else msgpack.packb(body or {})
        message = {KIND: kind, CALL: call, BODY: encoded}
        if request_id:
            message[REQUEST_ID] = request_id
        self.write(frame(msgpack.packb(message)))
        return call

    def _read(self, size):
        data = b""
        while len(data) < size:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "no answer came"
            if not (more := os.read(self._process.stdout.fileno(), size - len(data))):
                return None
            data += more
        return data

    def receive(self):
        """The next message as a dict by field number, or None once the connection has ended."""
        while header := self._read(4):
            message = unpack(self._read(struct.unpack(">I", header)[0]))
            if message.get(KIND) != WORKING:
                return message
            self.reassurances += 1
        return None

    def answer(self, call):
        """The reply to that call, or None if the leader changed and it must be sent again."""
        while True:
            message = self.receive()
            assert message is not None, f"the replica hung up: {self.complaint()}"
            if message[KIND] == RESET:
                return None
            if message[KIND] == REPLY and message.get(CALL) == call:
                return message

    def ask(self, kind, body=None, request_id=None):
        """Send a request, again after each change of leader, and return its reply."""
        for _ in range(20):
            if reply := self.answer(self.send(kind, body, request_id)):
                return reply
        raise AssertionError("the leader keeps changing")

    def complaint(self):
        """What OpenSSL said, once the connection has ended."""
        self._process.wait(PATIENCE)
        return self._process.stderr.read().decode(errors="replace")
