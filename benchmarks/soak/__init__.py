"""Many real jobs through one pool, to show that no daemon grows or slows."""
