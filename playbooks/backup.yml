---
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml
  vars:
    __roost_needs: roost_head

- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Back up the store and the CA
  hosts: roost_head
  gather_facts: false
  roles:
    - roost.cluster.login
  tasks:
    - name: Stop here in a preview
      ansible.builtin.meta: end_play
      when: ansible_check_mode

    - name: Leave it to the first head that answers
      ansible.builtin.meta: end_host
      when: inventory_hostname != __roost_site.heads | select('in', ansible_play_hosts) | first

    # It is the login account's, so that a large store is fetched as a file and not through sudo's output.
    - name: Make a private folder on the head
      ansible.builtin.tempfile:
        state: directory
        path: /var/tmp
        prefix: roost-backup-
      vars: &as_login
        ansible_become: false  # The keyword would give way to the inventory's variable.
      register: __roost_folder

    - name: Take the backup
      vars:
        __roost_copy: "{{ __roost_folder.path }}/queue.db.gz"
      block:
        - name: Copy the store
          ansible.builtin.command:
            argv: [/opt/roost/current/bin/roost, store, backup, "{{ __roost_copy }}"]
          become: "{{ __roost_become }}"
          changed_when: false

        - name: Let the login account read the copy
          ansible.builtin.file:
            path: "{{ __roost_copy }}"
            owner: "{{ __roost_folder.uid }}"
          become: "{{ __roost_become }}"
          changed_when: false

        - name: Keep it on the controller, with the CA
          roost.cluster.keep_backup:
            store: "{{ __roost_copy }}"
            under: "{{ roost_backup_dir | default('~/.local/share/roost/backups/' ~ __roost_site.head, true) }}"
          vars: *as_login
          register: __roost_backup
      always:
        - name: Delete the copy on the head
          ansible.builtin.file:
            path: "{{ __roost_folder.path }}"
            state: absent
          vars: *as_login
          changed_when: false

    - name: Say where it is
      ansible.builtin.debug:
        msg: The backup is in {{ __roost_backup.path }}
