---
- name: Destroy the hosts
  ansible.builtin.import_playbook: lab.yml
  vars:
    lab_command: down {{ lab_name }}
