---
# -e roost_backup=FOLDER
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml
  vars:
    __roost_needs: roost_head:roost_workers:roost_database

- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Open the backup
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check it
      roost.cluster.open_backup:
        path: "{{ roost_backup | default('', true) }}"
      run_once: true  # noqa: run-once[task]
      register: __roost_backup

- name: Check the hosts
  ansible.builtin.import_playbook: parts/survey.yml
  vars:
    __roost_intent: restore

- name: Learn what has happened since the backup
  hosts: roost_head:roost_workers
  gather_facts: false
  become: "{{ __roost_become }}"
  roles:
    - roost.cluster.restore

- name: Roll the site out
  ansible.builtin.import_playbook: site.yml
  vars:
    __roost_intent: restore

- name: Say what was lost
  hosts: roost_head
  gather_facts: false
  become: "{{ __roost_become }}"
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: roost.cluster.restore
        tasks_from: report
      when: not ansible_check_mode and __roost_restoring is defined
