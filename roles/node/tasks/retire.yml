---
# State is kept, and roost-jobs is left running, since stopping it would kill its jobs.
- name: Stop roost-{{ __roost_retired }}
  ansible.builtin.systemd_service:
    name: roost-{{ __roost_retired }}
    state: stopped
    enabled: false

- name: Remove the unit and settings of roost-{{ __roost_retired }}
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: >-
    {{ ['/etc/systemd/system/roost-' ~ __roost_retired ~ '.service', '/etc/roost/' ~ __roost_retired ~ '.yml']
       + (['/etc/roost/database-password'] if __roost_retired == 'head' else []) }}
