from __future__ import annotations

DOCUMENTATION = """
module: revoke
short_description: Add to the head's list of revoked certificates
description: Takes nothing off the list, so a controller with an old copy of the CA's folder admits nobody again.
author: The Roost developers
options:
  serials: {description: Serial numbers in hexadecimal., type: list, elements: str, required: true}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.layout import PKI, replace, text_of


def main() -> None:
    module = AnsibleModule(
        {"serials": {"type": "list", "elements": "str", "required": True}}, supports_check_mode=True
    )
    path = PKI / "revoked"
    known = set(text_of(path).split())
    new = set(module.params["serials"]) - known
    if new and not module.check_mode:
        replace(path, "".join(f"{serial}\n" for serial in sorted(known | new)))
    module.exit_json(changed=bool(new))


if __name__ == "__main__":
    main()
