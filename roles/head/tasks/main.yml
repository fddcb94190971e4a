---
- name: Run the head
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: head
