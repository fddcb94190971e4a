---
# Moves the queue from SQLite to the PostgreSQL that the inventory now names. Running jobs go on.
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml
  vars:
    __roost_needs: roost_head:roost_database

- name: Roll the site out, and move the queue on the way
  ansible.builtin.import_playbook: site.yml
  vars:
    __roost_intent: move_store
