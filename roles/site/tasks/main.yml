---
- name: Check the inventory and build Roost
  roost.cluster.plan:
  run_once: true  # noqa: run-once[task]
  register: __roost_site
