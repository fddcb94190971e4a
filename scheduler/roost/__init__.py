"""Roost, a batch scheduler."""

__version__ = "0.1.0"
