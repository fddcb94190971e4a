---
# The node's key will not do: a portal's certificate has the host's name too, and PostgreSQL reads nothing else.
- name: Certify the key that logs in to the database
  roost.cluster.credentials:
    name: store
    group: roost
    subject: "{{ __roost_node.database_login }}"
    kinds: [store]
    release: "{{ __roost_site.release }}"
    renew: "{{ __roost_intent | default('site') == 'renew' }}"
  when: __roost_node.database_login is defined

- name: Write the database's password
  ansible.builtin.copy:
    content: "{{ roost_database_password }}"
    dest: "{{ __roost_node.database.password_file }}"
    owner: root
    group: roost
    mode: "0640"
  when: __roost_node.database.password_file is defined
  no_log: true
  diff: false
