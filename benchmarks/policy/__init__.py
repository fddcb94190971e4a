"""Simulations of scheduling policy. docs/policy.md has their figures."""
