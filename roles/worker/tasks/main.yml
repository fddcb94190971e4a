---
- name: Make the pool accounts
  ansible.builtin.import_tasks: accounts.yml

- name: Run the unit that the jobs live in, whose restart would kill them
  ansible.builtin.import_role:
    name: roost.cluster.daemon
    tasks_from: keep
  vars:
    __roost_daemon: jobs

- name: Run the worker
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: worker
