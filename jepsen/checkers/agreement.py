"""Replicas at the same index hold the same records, and in the end all are at one index."""

from collections import defaultdict

from jepsen.checkers.verdict import require
from jepsen.history import Digest, History


def _is_whole(pages: dict[str, Digest]) -> bool:
    key: str | None = ""
    while key is not None and key in pages:
        key = pages[key].next_key
    return key is None


def check(history: History) -> str:
    first: dict[tuple[int, str], Digest] = {}
    pages: dict[tuple[int, str], dict[str, Digest]] = defaultdict(dict)
    comparisons = 0
    for digest in history.digests:
        other = first.setdefault((digest.index, digest.first_key), digest)
        require((digest.sha256, digest.next_key) == (other.sha256, other.next_key),
                f"{other.replica} and {digest.replica} differ at index {digest.index}")
        comparisons += other.replica != digest.replica
        pages[digest.index, digest.replica][digest.first_key] = digest
    last = max((digest.index for digest in history.digests), default=0)
    behind = [name for name in history.replicas if not _is_whole(pages[last, name])]
    require(not behind, f"{' '.join(behind)} never showed all the records at index {last}")
    return f"{comparisons} comparisons, the last of all replicas at index {last}"
