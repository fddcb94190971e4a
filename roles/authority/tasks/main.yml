---
- name: Find or make the site's certificate authority
  roost.cluster.authority:
    nodes: "{{ ansible_play_hosts | map('extract', hostvars, '__roost_state') }}"
    intent: "{{ __roost_intent | default('site') }}"
    admitted: "{{ __roost_target.hosts | default([]) }}"
    backup: "{{ __roost_backup.ca | default('') }}"
    force: "{{ roost_force | default(false, true) }}"
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  register: __roost_authority
