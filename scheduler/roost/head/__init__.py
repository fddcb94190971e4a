"""The head daemon: the I/O around `roost.core`."""
