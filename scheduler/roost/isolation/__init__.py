"""Cgroups, namespaces and disk quotas, and the small processes that start others inside them."""
