"""Roost, a batch scheduler."""

__version__ = "0.2.0"
