---
- name: Return the workers to service
  roost.cluster.drain:
    nodes: "{{ __roost_nodes }}"
    state: serving
    reason: "{{ __roost_reason | default('') }}"
    only_own: "{{ __roost_only_own | default(false) }}"
  delegate_to: "{{ __roost_operator }}"
  become: "{{ __roost_operator_become }}"
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
