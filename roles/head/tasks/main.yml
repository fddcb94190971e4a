---
- name: Restore the store from a backup
  ansible.builtin.include_tasks: restore.yml
  when: __roost_restoring | default(false)

- name: Tell the head of revocations
  ansible.builtin.import_tasks: revoke.yml

- name: Run the head
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: head
