---
- name: Check the inventory
  ansible.builtin.import_playbook: inventory.yml
  vars:
    __roost_survey_follows: true

- name: Survey the hosts
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  roles:
    - {role: roost.cluster.survey, tags: always}
    - {role: roost.cluster.authority, tags: always}
