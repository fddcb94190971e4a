---
- name: Reach the database, and move the queue there if it is in SQLite
  roost.cluster.store:
    settings: "{{ lookup('ansible.builtin.template', 'head.yml.j2') }}"
    move: "{{ __roost_state.queue }}"
  throttle: 1
  register: __roost_store

- name: Keep the head from starting empty
  ansible.builtin.fail:
    msg: The database has no queue, though the site has run before. {{ __roost_authority.against_empty_start }}
  when: not __roost_store.queue and __roost_authority.against_empty_start | length > 0
