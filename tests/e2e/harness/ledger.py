"""The fault suite's reader of the ledger, applied to a test's cluster."""

from jepsen.checkers.ledger import check_chain, check_tiling


def audit(cluster):
    """Check the whole ledger of a cluster whose jobs have all ended, and return its entries."""
    entries = check_chain(cluster.allot("ledger", "export").stdout)
    check_tiling(entries, [cluster.job(job["id"]) for job in cluster.json("queue", "--all")])
    return entries
