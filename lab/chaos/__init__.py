"""The fault campaign of `make chaos`, which docs/faults.md describes."""
