---
# The other task files act on the workers __roost_nodes, from the operators' host, even if --limit leaves that out.
- name: See which account logs in to the operators' host
  ansible.builtin.raw: id -u
  delegate_to: "{{ item }}"
  loop: "{{ __roost_operator_choices }}"
  loop_control:
    break_when: __roost_operator_logins is reachable
  ignore_unreachable: true
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  become: false
  check_mode: false
  changed_when: false
  register: __roost_operator_logins

- name: Insist on one
  ansible.builtin.fail:
    msg: This run cannot reach {{ __roost_operator_choices | join(' or ') }}.
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  when: __roost_operator_logins.results | reject('unreachable') | length == 0
