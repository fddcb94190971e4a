---
# Leaves its verdict in __roost_passed, and fails nothing. With no workers named, it takes any one of the run.
- name: Run test jobs
  ansible.builtin.command:
    argv: >-
      {{ ['/opt/roost/current/bin/roost', 'verify', '--wait', __roost_patience | default('90s')]
         + (['--'] + __roost_nodes if __roost_nodes else ['--any', '--'] + __roost_surveyed_workers) }}
  delegate_to: "{{ __roost_operator }}"
  become: "{{ __roost_operator_become }}"
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  changed_when: false
  failed_when: false
  register: __roost_tests

- name: Show the result
  ansible.builtin.debug:
    msg: "{{ __roost_tests.stdout_lines + __roost_tests.stderr_lines }}"
  run_once: true  # noqa: run-once[task]
  when: __roost_tests is not skipped

- name: Note the verdict
  ansible.builtin.set_fact:
    __roost_passed: "{{ __roost_tests is skipped or __roost_tests.rc == 0 }}"
