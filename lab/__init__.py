"""Throw-away hosts to roll a site out on: containers, or one virtual machine."""
