---
# A host that is reached as root may have no sudo.
- name: See which account logs in
  ansible.builtin.raw: id -u
  become: false
  check_mode: false
  changed_when: false
  register: __roost_login

- name: Note whether it must become root, and the host's part in the site
  ansible.builtin.set_fact:
    __roost_become: "{{ '0' not in __roost_login.stdout_lines | default([]) }}"
    __roost_node: "{{ __roost_site.nodes[inventory_hostname] }}"
