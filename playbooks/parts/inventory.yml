---
# localhost is here so that an inventory with no hosts is refused too.
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check the inventory
      ansible.builtin.import_role:
        name: roost.cluster.site
        rolespec_validate: false  # The role does it better: every mistake at once, by the product's schema.
      tags: always
