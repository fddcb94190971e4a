---
# Sets __roost_target.hosts from roost_target, and contacts no host. The caller sets __roost_kind.
- name: Check the inventory
  ansible.builtin.import_playbook: inventory.yml

- name: Choose the hosts
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database:roost_cloud
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Find the hosts that roost_target names
      roost.cluster.select:
        pattern: "{{ roost_target | default('', true) }}"
        kind: "{{ __roost_kind }}"
      run_once: true  # noqa: run-once[task]
      register: __roost_target
      tags: always
