---
# Undoes this collection's upgrade.yml, on the hosts that it reached.
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml

- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Roll back all but the head
  hosts: roost_ce:roost_submit:roost_workers:roost_database:!roost_head
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  roles: &rollback
    - roost.cluster.login
    - roost.cluster.rollback

- name: Roll back the head
  hosts: roost_head
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  roles: *rollback
  tasks:
    - name: Say so if there was nothing to undo
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }} has no upgrade to {{ __roost_site.release | basename }}, this collection's release, to undo."
      when: __roost_rollback.daemons | length == 0
