---
- name: Create bare hosts
  ansible.builtin.import_playbook: lab.yml
  vars:
    lab_command: up {{ lab_name }} {{ lab_options | default('') }}
