---
# No change restarts it. It takes up a new unit when it next starts.
- name: Run roost-{{ __roost_daemon }}
  roost.cluster.daemon:
    name: roost-{{ __roost_daemon }}
    unit: "{{ __roost_rendered_unit }}"
