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

# A running head gets a new one only once it has been tried.
- name: Write the database's password
  ansible.builtin.copy:
    content: "{{ roost_database_password }}"
    dest: "{{ __roost_node.database.password_file }}{{ '.trial' if __roost_is_trial else '' }}"
    owner: root
    group: roost
    mode: "0640"
  when: __roost_node.database.password_file is defined
  vars:
    __roost_is_trial: "{{ not ansible_check_mode and __roost_intent | default('site') != 'restore' }}"
  register: __roost_password
  changed_when: __roost_password.changed and not __roost_is_trial
  no_log: true
  diff: false
