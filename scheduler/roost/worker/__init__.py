"""The worker daemon: it advertises the machine and runs attempts."""
