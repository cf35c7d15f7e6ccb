"""Damaging an LMDB file, and telling without Allot's help whether that changed its data."""

import os
import random
import subprocess
from pathlib import Path

PAGE = os.sysconf("SC_PAGESIZE")
DUMP_SECONDS = 20


def inflict(intact: bytes, dice: random.Random) -> tuple[bytes, str]:
    """The damaged file, and what was done to it."""
    data = bytearray(intact)
    page = dice.randrange(len(data) // PAGE)
    start = page * PAGE
    way = dice.choice(["flip", "flip", "zero", "scribble", "misplace", "truncate"])
    if way == "flip":
        at = start + dice.randrange(PAGE)
        data[at] ^= 1 << dice.randrange(8)
        return bytes(data), f"a bit flipped in byte {at}"
    if way == "truncate":
        return intact[:start], f"cut off before page {page}"
    source = dice.randrange(len(data) // PAGE) * PAGE
    data[start:start + PAGE], what = {
        "zero": (bytes(PAGE), "zeros"),
        "scribble": (dice.randbytes(PAGE), "noise"),
        "misplace": (intact[source:source + PAGE], f"page {source // PAGE}"),
    }[way]
    return bytes(data), f"page {page} overwritten with {what}"


def put(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def contents(data: bytes, scratch: Path) -> list[bytes] | None:
    """Every table's keys and values, as LMDB's own tool reads them; None if it cannot."""
    copy, lock = scratch / "copy.mdb", scratch / "copy.mdb-lock"
    copy.write_bytes(data)
    try:
        dump = subprocess.run(["mdb_dump", "-n", "-a", copy], capture_output=True, check=True,
                              timeout=DUMP_SECONDS).stdout
    except subprocess.SubprocessError:
        return None
    finally:
        copy.unlink()
        lock.unlink(missing_ok=True)
    return [line for line in dump.splitlines() if line.startswith((b" ", b"database="))]
