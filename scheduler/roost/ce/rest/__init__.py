"""The resources of ARC's REST layout, one module each."""
