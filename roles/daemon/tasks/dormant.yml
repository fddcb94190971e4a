---
- name: Write the unit of roost-{{ __roost_daemon }}
  ansible.builtin.template:
    src: roost-{{ __roost_daemon }}.service.j2
    dest: /etc/systemd/system/roost-{{ __roost_daemon }}.service
    owner: root
    group: root
    mode: "0644"
