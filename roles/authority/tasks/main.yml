---
- name: Find or make the site's certificate authority
  roost.cluster.authority:
    path: "{{ __roost_site.ca_dir }}"
    head: "{{ __roost_site.head }}"
    nodes: "{{ ansible_play_hosts | map('extract', hostvars, '__roost_state') }}"
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
