---
- name: Ask the hosts
  # With mistakes the run ends below in any case, and no host's silence may hide them.
  ignore_unreachable: "{{ __roost_site.mistakes | length > 0 }}"
  ignore_errors: "{{ __roost_site.mistakes | length > 0 }}"  # noqa: ignore-errors
  block:
    - name: Log in
      ansible.builtin.import_role:
        name: roost.cluster.login

    - name: Read the node's state
      ansible.builtin.import_tasks: state.yml
      when: __roost_login is reachable

- name: Refuse the site for any mistake in the inventory, the accounts or the clocks
  roost.cluster.verdict:
  run_once: true  # noqa: run-once[task]
