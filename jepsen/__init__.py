"""The fault suite: docs/faults.md."""
