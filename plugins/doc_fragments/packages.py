"""The options that the two package modules share."""


class ModuleDocFragment:
    DOCUMENTATION = """
options:
  names:
    description: The packages that the node must have.
    type: list
    elements: str
    required: true
  stand_ins:
    description: For a package, those that must not be the only providers of anything that it needs.
    type: dict
    required: true
  manager:
    description: V(auto) is apt on Debian and its derivatives, and dnf elsewhere.
    type: str
    choices: [auto, apt, dnf]
    default: auto
"""
