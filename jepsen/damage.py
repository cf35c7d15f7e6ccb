"""Damaging a replica's file, and telling without Allot's help whether that changed its data."""

import os
import random
import subprocess
from pathlib import Path

PAGE = os.sysconf("SC_PAGESIZE")
PAGE_HEAD = 32  # No checksum covers these bytes.
DUMP_SECONDS = 20
LOG_HEAD, LOG_EXTENT, LOG_COUNT_AT = 4096, 128 * 1024, 496


def inflict(intact: bytes, dice: random.Random) -> tuple[bytes, str]:
    """The damaged file, and what was done to it."""
    data = bytearray(intact)
    page = dice.randrange(len(data) // PAGE)
    start = page * PAGE
    way = dice.choice(["flip", "flip in head", "zero", "scribble", "misplace", "truncate"])
    if way.startswith("flip"):
        at = start + dice.randrange(PAGE if way == "flip" else PAGE_HEAD)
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


def contents(data: bytes, scratch: Path) -> dict[str, list[str]] | None:
    """The tables' keys and values, as LMDB's own tool reads them; None if it cannot.

    The spare set of records is left out, since a replica empties it before any use.
    """
    copy, lock = scratch / "copy.mdb", scratch / "copy.mdb-lock"
    copy.write_bytes(data)
    try:
        dump = subprocess.run(["mdb_dump", "-n", "-a", copy], capture_output=True, check=True,
                              errors="replace", timeout=DUMP_SECONDS).stdout
    except subprocess.SubprocessError:
        return None
    finally:
        copy.unlink()
        lock.unlink(missing_ok=True)
    tables = {part.partition("\n")[0]: [line for line in part.splitlines() if line.startswith(" ")]
              for part in dump.split("\ndatabase=")[1:]}
    meta = tables.get("meta", [])
    live_set = dict(zip(meta[::2], meta[1::2])).get(f" {b'live-set'.hex()}", "")
    spare = "records-0" if live_set.startswith(f" {1:016x}") else "records-1"
    return {name: lines for name, lines in tables.items() if not name.startswith(spare)}


def has_changed(name: str, intact: bytes, damaged: bytes, scratch: Path) -> bool:
    if name != "log":
        return contents(damaged, scratch) != contents(intact, scratch)
    # A crash while it grew leaves extents that are not counted.
    size = LOG_HEAD + LOG_EXTENT * int.from_bytes(intact[LOG_COUNT_AT:LOG_COUNT_AT + 8], "big")
    return damaged[:size] != intact[:size]
