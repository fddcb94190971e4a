---
- name: Run roost-{{ __roost_daemon }}
  roost.cluster.daemon:
    name: roost-{{ __roost_daemon }}
    unit: "{{ __roost_unit_text | default(omit) }}"
    restart_on: "{{ __roost_program + __roost_credentials.values() | list + ([] if __roost_reloads else __roost_read) }}"
    reload_on: "{{ __roost_read if __roost_reloads else [] }}"
