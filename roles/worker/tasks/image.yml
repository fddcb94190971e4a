---
- name: Make the pool accounts
  ansible.builtin.import_tasks: accounts.yml

- name: Write the units, which `roost enrol` starts
  ansible.builtin.include_role:
    name: roost.cluster.daemon
    tasks_from: dormant
  loop: [jobs, worker]
  loop_control:
    loop_var: __roost_daemon
