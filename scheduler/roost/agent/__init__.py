"""The agent daemon: it serves commands on a Unix socket, and moves files as their owners."""
