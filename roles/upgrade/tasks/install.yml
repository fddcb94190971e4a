---
- name: Prepare the host
  ansible.builtin.import_role:
    name: roost.cluster.host

- name: Install the release
  ansible.builtin.import_role:
    name: roost.cluster.node

- name: Set up the database
  ansible.builtin.import_role:
    name: roost.cluster.database
  when: inventory_hostname == __roost_site.database_host

- name: Set up the head
  ansible.builtin.import_role:
    name: roost.cluster.head
  when: "'head' in __roost_node.daemons"

- name: Set up the agent
  ansible.builtin.import_role:
    name: roost.cluster.submit
  when: "'agent' in __roost_node.daemons"

- name: Set up the portal
  ansible.builtin.include_role:
    name: roost.cluster.head
    tasks_from: portal
  when: "'portal' in __roost_node.daemons"

- name: Set up the compute element
  ansible.builtin.import_role:
    name: roost.cluster.ce
  when: "'ce' in __roost_node.daemons"

- name: Set up the worker
  ansible.builtin.import_role:
    name: roost.cluster.worker
  when: "'worker' in __roost_node.daemons"

- name: See the agent reach the head
  ansible.builtin.command:
    argv: [/opt/roost/current/bin/roost, nodes]
  when: "'agent' in __roost_node.daemons"
  changed_when: false
