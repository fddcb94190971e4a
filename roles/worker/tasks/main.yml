---
- name: Make the pool accounts
  roost.cluster.pool_accounts:
    pools: "{{ __roost_site.pools }}"
  when: __roost_site.pools | length > 0

- name: Write the unit that the jobs live in
  ansible.builtin.import_role:
    name: roost.cluster.daemon
    tasks_from: unit
  vars:
    __roost_daemon: jobs

# No change restarts it, since that would kill the jobs.
- name: Run roost-jobs
  roost.cluster.daemon:
    name: roost-jobs

- name: Run the worker
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: worker
