---
- name: Run roost-{{ __roost_daemon }}
  roost.cluster.daemon:
    name: roost-{{ __roost_daemon }}
    unit: "{{ __roost_unit_text | default(omit) }}"
    restart_on: "{{ __roost_program + __roost_keys + ([] if __roost_reloads else __roost_read) }}"
    restart_for: "{{ __roost_node.database | to_json(sort_keys=true) if __roost_reloads and __roost_site.has_database else omit }}"
    reload_on: "{{ __roost_read if __roost_reloads else [] }}"
