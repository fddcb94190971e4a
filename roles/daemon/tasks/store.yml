---
- name: Reach the database, and move the queue there if it is in SQLite
  roost.cluster.store:
    settings: "{{ lookup('ansible.builtin.template', 'head.yml.j2') }}"
    move: "{{ __roost_state.queue }}"
    against_empty_start: "{{ __roost_authority.against_empty_start }}"
  throttle: 1
