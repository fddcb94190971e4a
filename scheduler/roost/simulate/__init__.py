"""Replays a workload against an inventory, through the head's own scheduler."""
