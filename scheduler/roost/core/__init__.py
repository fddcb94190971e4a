"""The queue as a state machine: events in, records and orders out. It touches no clock, socket or file."""
