---
- name: Install PostgreSQL
  ansible.builtin.include_tasks: install.yml
  when: __roost_state.database_data | length == 0

- name: Certify the key of the database
  roost.cluster.credentials:
    name: database
    group: postgres
    hosts: "{{ __roost_node.https_names }}"
    release: "{{ __roost_site.release }}"
    renew: "{{ __roost_intent | default('site') == 'renew' }}"

- name: Bring it up to date
  ansible.builtin.import_tasks: run.yml
