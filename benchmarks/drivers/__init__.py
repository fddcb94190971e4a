"""What runs in a system's work folder. Inside a peer's namespaces it has only the standard library."""
