"""Keeps what `benchmarks.groups` measure, judges it against the targets, and shows it."""
