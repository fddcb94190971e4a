"""Authenticated transport: certificates, framing, and the messages that daemons and clients exchange."""
