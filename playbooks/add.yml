---
# -e roost_target=wn33, once the inventory lists it
- name: Choose the hosts
  ansible.builtin.import_playbook: parts/target.yml
  vars:
    __roost_kind: host

- name: Roll the site out
  ansible.builtin.import_playbook: site.yml
  vars:
    __roost_intent: add

- name: Prove the new workers
  hosts: roost_workers
  gather_facts: false
  any_errors_fatal: true
  vars:
    __roost_nodes: "{{ __roost_target.hosts | intersect(groups.roost_workers) | sort }}"
  tasks:
    - name: Stop here if there are none
      ansible.builtin.meta: end_play
      when: __roost_nodes | length == 0

    - name: Find the operators' host
      ansible.builtin.import_role:
        name: roost.cluster.operator

    - name: Test them
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: verify

    - name: Fail if any test did
      ansible.builtin.fail:
        msg: Not every worker passed; see the table above.
      run_once: true  # noqa: run-once[task]
      when: not __roost_passed
