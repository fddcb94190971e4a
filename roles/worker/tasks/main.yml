---
- name: Make the pool accounts
  roost.cluster.pool_accounts:
    pools: "{{ __roost_site.pools }}"
  when: __roost_site.pools | map(attribute='accounts') | map('list') | flatten is not subset(__roost_state.uids | list)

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
