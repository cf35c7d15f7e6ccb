"""Requests through the product's own client: native/driver.c."""

import ctypes
import json
from pathlib import Path

from jepsen.history import Json
from jepsen.system import SuiteError

ERROR_USAGE, ERROR_UNAVAILABLE = 2, 3


class Refused(Exception):
    """The cluster answered, and did nothing."""


class Unavailable(Exception):
    """No answer came in time."""


class Driver:
    """For one thread at a time."""

    def __init__(self, library: Path, config: Path) -> None:
        self._library = ctypes.CDLL(str(library))
        self._library.driver_open.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(self._library.driver_open(bytes(config)))
        if not self._handle:
            raise SuiteError(f"cannot use {config}")

    def close(self) -> None:
        self._library.driver_close(self._handle)

    def call(self, name: str, body: Json | None = None, *, seconds: float,
             request_id: str = "", stale: bool = False) -> Json:
        """`body` has the members of the request's struct."""
        reply = ctypes.c_char_p()
        code = self._library.driver_call(
            self._handle, name.encode(), json.dumps(body or {}).encode(),
            request_id.encode() or None, stale, round(seconds * 1000), ctypes.byref(reply))
        text = (reply.value or b"").decode()
        if code:
            raise {ERROR_USAGE: SuiteError, ERROR_UNAVAILABLE: Unavailable}.get(code, Refused)(text)
        answer: Json = json.loads(text)
        return answer
