---
- name: Drain
  delegate_to: "{{ __roost_operator }}"
  become: "{{ __roost_operator_become }}"
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  block:
    - name: Start no more jobs on the workers
      roost.cluster.drain:
        nodes: "{{ __roost_nodes }}"
        state: drained
        reason: "{{ __roost_reason }}"
        deadline: "{{ omit if roost_deadline | default(none) is none else roost_deadline | string }}"
        only_own: "{{ __roost_only_own | default(false) }}"

    - name: Wait until their jobs have ended
      roost.cluster.drain:
        nodes: "{{ __roost_nodes }}"
        state: idle
        force: "{{ roost_force | default(false, true) }}"
      register: __roost_drained
      until: __roost_drained is failed or __roost_drained.busy | length == 0
      retries: 1000000
      delay: 1
