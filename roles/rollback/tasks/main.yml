---
- name: Put the earlier release back
  roost.cluster.roll_back:
    release: "{{ __roost_site.release }}"
    keep_settings: "{{ __roost_keep_settings | default(true) }}"
  throttle: "{{ 1 if inventory_hostname in __roost_site.heads else 0 }}"  # Two heads have one store.
  register: __roost_rollback

- name: Restart the daemons
  ansible.builtin.include_role:
    name: roost.cluster.daemon
    tasks_from: run
  loop: "{{ __roost_rollback.daemons }}"
  loop_control:
    loop_var: __roost_daemon
