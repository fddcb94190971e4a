---
- name: Run roost-{{ __roost_daemon }}
  roost.cluster.daemon:
    name: roost-{{ __roost_daemon }}
    restart_on: "{{ [__roost_unit] + __roost_credentials.values() | list + ([] if __roost_reloads else __roost_read) }}"
    reload_on: "{{ __roost_read if __roost_reloads else [] }}"
