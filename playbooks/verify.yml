---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Prove each limit on each worker
  hosts: roost_workers
  gather_facts: false
  any_errors_fatal: true
  roles:
    - roost.cluster.operator
  tasks:
    - name: Test the workers
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: verify
      vars:
        __roost_nodes: "{{ ansible_play_hosts }}"
        __roost_patience: 5s

    - name: Show the result
      ansible.builtin.debug:
        msg: "{{ __roost_verdict.table }}"
      run_once: true  # noqa: run-once[task]
      failed_when: not __roost_verdict.passed
