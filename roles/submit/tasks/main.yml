---
- name: Run the agent
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: agent
