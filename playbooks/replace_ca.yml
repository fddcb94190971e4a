---
- name: Check the inventory and the hosts
  ansible.builtin.import_playbook: parts/survey.yml
  vars:
    __roost_intent: replace_ca

- name: Have every host trust a new CA too
  ansible.builtin.import_playbook: parts/succession.yml
  vars:
    __roost_step: make

- name: Give every host a certificate from it
  ansible.builtin.import_playbook: parts/succession.yml
  vars:
    __roost_step: sign

- name: Have no host trust the old one
  ansible.builtin.import_playbook: parts/succession.yml
  vars:
    __roost_step: retire
