---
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
