---
# The other task files act on the workers __roost_nodes, from the operators' host, even if --limit leaves that out.
- name: See which account logs in to the operators' host
  ansible.builtin.raw: id -u
  delegate_to: "{{ __roost_operator }}"
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  become: false
  check_mode: false
  changed_when: false
  register: __roost_operator_login
