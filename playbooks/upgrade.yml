---
# Brings the site to this collection's release. [-e roost_batch=20%]
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml

- name: Check the inventory and the hosts
  ansible.builtin.import_playbook: parts/survey.yml
  vars:
    __roost_intent: upgrade

# Two heads go together, so that the one that leads at the gate has the new release.
- name: Upgrade the head
  hosts: roost_head
  gather_facts: false
  become: "{{ __roost_become }}"
  roles: &upgrade
    - roost.cluster.operator
    - roost.cluster.upgrade

- name: Upgrade the compute elements, submit hosts and database host
  hosts: roost_ce:roost_submit:roost_database:!roost_head:!roost_workers
  gather_facts: false
  become: "{{ __roost_become }}"
  serial: &batches [1, "{{ roost_batch | default('20%', true) }}"]
  roles: *upgrade

- name: Upgrade the workers
  hosts: roost_workers:!roost_head
  gather_facts: false
  become: "{{ __roost_become }}"
  serial: *batches
  roles: *upgrade

- name: Migrate the stores, now that every gate has passed
  hosts: roost_head:roost_ce
  gather_facts: false
  become: "{{ __roost_become }}"
  tasks:
    - name: Give each store the release's format
      ansible.builtin.command:
        argv: [/opt/roost/current/bin/roost, store, migrate, "{{ item }}"]
      loop: "{{ __roost_node.daemons | select('in', ['head', 'ce']) }}"
      when: ansible_limit is undefined
      throttle: 1  # Two heads have one store.
      register: __roost_migration
      changed_when: __roost_migration.stdout | length > 0
