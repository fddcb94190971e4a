---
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

- name: Run the head
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: head
