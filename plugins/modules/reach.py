from __future__ import annotations

DOCUMENTATION = """
module: reach
short_description: Prove that this node can connect to the ports of others
description: Changes nothing. Names every port that is blocked, whoever blocks it, with both hosts.
author: The Roost developers
options:
  name: {description: This node's inventory name., type: str, required: true}
  routes:
    description: Each other host's C(name), C(address) and C(port).
    type: list
    elements: dict
    required: true
"""

import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ansible.module_utils.basic import AnsibleModule

PATIENCE = 5


def obstacle(route: dict[str, Any]) -> str:
    try:
        socket.create_connection((route["address"], route["port"]), PATIENCE).close()
    except socket.gaierror as error:
        return f"{error.strerror}; set roost_address for {route['name']}"
    except OSError as error:
        return f"{error.strerror or error}; look for a firewall on either host or between them"
    return ""


def main() -> None:
    module = AnsibleModule(
        {
            "name": {"type": "str", "required": True},
            "routes": {"type": "list", "elements": "dict", "required": True},
        }
    )
    name, routes = module.params["name"], module.params["routes"]
    with ThreadPoolExecutor(32) as threads:
        blocked = [
            "{0} cannot reach {name} on port {port} (at {address}): {1}".format(name, found, **route)
            for route, found in zip(routes, threads.map(obstacle, routes))
            if found
        ]
    if blocked:
        module.fail_json("\n".join(blocked))
    module.exit_json()


if __name__ == "__main__":
    main()
