---
- name: Write the unit of roost-{{ __roost_daemon }}
  ansible.builtin.template:
    src: roost-{{ __roost_daemon }}.service.j2
    dest: "{{ __roost_unit }}"
    owner: root
    group: root
    mode: "0644"
  when: >-
    lookup('ansible.builtin.template', 'roost-' ~ __roost_daemon ~ '.service.j2')
    is not roost.cluster.installed_as(__roost_unit, __roost_state.files)
