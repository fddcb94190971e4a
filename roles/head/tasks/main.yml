---
- name: Give the head what it logs in to the database with
  ansible.builtin.include_tasks: database.yml
  when: __roost_site.has_database

- name: Restore the store from a backup
  ansible.builtin.include_tasks: restore.yml
  when: __roost_restoring | default(false)

- name: Tell the head of revocations
  ansible.builtin.import_tasks: revoke.yml

- name: Certify the key that enrols cloud machines
  roost.cluster.credentials:
    name: enrolment
    group: roost
    kinds: [enrolment]
    release: "{{ __roost_site.release }}"
    renew: "{{ __roost_intent | default('site') == 'renew' }}"
  when: __roost_site.models | length > 0

- name: Try the database
  ansible.builtin.import_role:
    name: roost.cluster.daemon
    tasks_from: store
  vars:
    __roost_daemon: head
  when: __roost_site.has_database

- name: Run the head
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: head

- name: Delete a password that it no longer needs
  ansible.builtin.file:
    path: /etc/roost/database-password
    state: absent
  when: __roost_state.database_password and __roost_node.database.password_file is undefined
