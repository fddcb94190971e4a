---
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml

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

    - name: Fail if any test did
      ansible.builtin.fail:
        msg: Not every worker passed; see the table above.
      run_once: true  # noqa: run-once[task]
      when: not __roost_passed
