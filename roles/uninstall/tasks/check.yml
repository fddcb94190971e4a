---
- name: Look for jobs, and for output that is not delivered yet
  ansible.builtin.find:
    paths: /var/lib/roost/worker/attempts
    patterns: "*[0-9]"
  register: __roost_attempts
  when: inventory_hostname in groups.roost_workers | default([])

- name: Leave them alone
  ansible.builtin.fail:
    msg: >-
      {{ inventory_hostname }} has jobs, running or with output to deliver: {{ __roost_attempts.matched }}.
      Drain it first, or add -e roost_force=true to end them.
  when: __roost_attempts.matched | default(0) > 0 and not roost_force | default(false, true) | bool
  any_errors_fatal: true
