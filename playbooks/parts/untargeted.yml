---
# For playbooks that take no roost_target. __roost_needs is a pattern of the hosts that --limit must not leave out.
- name: Check the parameters
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Refuse a target, which would be ignored
      ansible.builtin.fail:
        msg: This playbook takes no roost_target; --limit chooses its hosts.
      run_once: true  # noqa: run-once[task]
      when: roost_target | default(none) is not none

    - name: Refuse a limit that leaves out a host that is needed
      ansible.builtin.fail:
        msg: This playbook needs {{ __roost_left_out | join(', ') }}, which --limit leaves out.
      vars:
        __roost_left_out: "{{ query('ansible.builtin.inventory_hostnames', __roost_needs) | difference(ansible_play_hosts_all) | sort }}"
      run_once: true  # noqa: run-once[task]
      when: __roost_needs is defined and __roost_left_out | length > 0
