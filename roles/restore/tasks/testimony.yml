---
# From a day before the backup, in case the clocks differed.
- name: Have the worker write it down
  ansible.builtin.command:
    argv: [/opt/roost/current/bin/roost, store, testify, "--since={{ __roost_backup.taken - 86400 }}", /var/lib/roost/worker/told]
  changed_when: false

- name: Fetch it
  ansible.builtin.fetch:
    src: /var/lib/roost/worker/told
    dest: "{{ __roost_backup.scratch }}/{{ inventory_hostname }}.told"
    flat: true
  register: __roost_told

- name: Delete it from the worker
  ansible.builtin.file:
    path: /var/lib/roost/worker/told
    state: absent
