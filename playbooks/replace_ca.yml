---
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml

- name: Check the inventory and the hosts
  ansible.builtin.import_playbook: parts/survey.yml
  vars:
    __roost_intent: replace_ca

# They are told which CA to trust only when they enrol.
- name: Drain the cloud machines
  hosts: roost_cloud
  gather_facts: false
  vars: &cloud
    __roost_nodes: "{{ groups.roost_cloud }}"
    __roost_reason: the CA is being replaced
    __roost_only_own: true
  roles:
    - roost.cluster.operator
  tasks:
    - name: Drain them
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: drain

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

- name: Return the cloud machines to service
  hosts: roost_cloud
  gather_facts: false
  vars: *cloud
  tasks:
    - name: Resume them
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: resume
