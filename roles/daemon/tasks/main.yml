---
# The calling role sets __roost_daemon, and holds the templates KIND.yml.j2 and roost-KIND.service.j2.
- name: Write the settings of roost-{{ __roost_daemon }}
  ansible.builtin.template:
    src: "{{ __roost_daemon }}.yml.j2"
    dest: "{{ __roost_config }}"
    owner: root
    group: root
    mode: "0644"
    validate: "{{ __roost_site.release }}/bin/roost check-config {{ __roost_daemon }} %s"
  when: >-
    lookup('ansible.builtin.template', __roost_daemon ~ '.yml.j2')
    is not roost.cluster.installed_as(__roost_config, __roost_state.files)

- name: Write the unit
  ansible.builtin.import_tasks: unit.yml

- name: Run roost-{{ __roost_daemon }}
  roost.cluster.daemon:
    name: roost-{{ __roost_daemon }}
    restart_on: "{{ [__roost_unit] + __roost_credentials.values() | list + ([] if __roost_reloads else [__roost_config]) }}"
    reload_on: "{{ [__roost_config] if __roost_reloads else [] }}"
