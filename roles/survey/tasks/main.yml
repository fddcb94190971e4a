---
- name: Ask the hosts
  # With mistakes the run ends below in any case, and no host's silence may hide them.
  ignore_unreachable: "{{ __roost_site.mistakes | length > 0 }}"
  ignore_errors: "{{ __roost_site.mistakes | length > 0 }}"  # noqa: ignore-errors
  block:
    # A host that is reached as root may have no sudo.
    - name: See which account logs in
      ansible.builtin.raw: id -u
      become: false
      check_mode: false
      changed_when: false
      register: __roost_login

    - name: Note this host's part in the site
      ansible.builtin.set_fact:
        __roost_become: "{{ '0' not in __roost_login.stdout_lines | default([]) }}"
        __roost_node: "{{ __roost_site.nodes[inventory_hostname] }}"

    - name: Read the node's state
      ansible.builtin.import_tasks: state.yml
      when: __roost_login is reachable

- name: Refuse the site for any mistake in the inventory, the accounts or the clocks
  roost.cluster.verdict:
    lenient: "{{ __roost_lenient | default(false) }}"
  run_once: true  # noqa: run-once[task]
