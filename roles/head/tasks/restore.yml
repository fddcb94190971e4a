---
- name: Write the settings, which the restore reads
  ansible.builtin.import_role:
    name: roost.cluster.daemon
    tasks_from: settings
  vars:
    __roost_daemon: head

- name: Make the folders of the store and of what it is made from
  ansible.builtin.file:
    path: /var/lib/roost/{{ item.name }}
    state: directory
    owner: "{{ item.owner }}"
    group: "{{ item.owner }}"
    mode: "{{ item.mode }}"
  loop:
    - {name: "", owner: root, mode: "0755"}
    - {name: head, owner: roost, mode: "0700"}
    - {name: restore, owner: root, mode: "0700"}

- name: Make the store
  when: not ansible_check_mode
  block:
    - name: Copy the backup and what the workers know
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: /var/lib/roost/restore/
        mode: "0600"
      loop: ["{{ __roost_backup.store }}", "{{ __roost_backup.scratch }}/"]
      diff: false

    - name: Make the store from them
      ansible.builtin.command:
        argv: >-
          {{ [__roost_site.release ~ '/bin/roost', 'store', 'restore']
             + (['--replace'] if roost_force | default(false, true) | bool else []) + ['queue.db.gz']
             + __roost_witnesses | map('regex_replace', '$', '.told') }}
        chdir: /var/lib/roost/restore
      changed_when: true
  always:
    - name: Delete the copies
      ansible.builtin.file:
        path: /var/lib/roost/restore
        state: absent
