"""Throw-away hosts to roll a site out on: four containers, or one virtual machine."""
