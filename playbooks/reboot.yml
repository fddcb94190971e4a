---
# [-e roost_batch=20%] [-e roost_deadline=2h]
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml

- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Mark the workers to reboot
  hosts: roost_workers
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  roles:
    - roost.cluster.login
    - roost.cluster.operator
  tasks:
    - name: Mark them
      ansible.builtin.import_role:
        name: roost.cluster.reboot
        tasks_from: mark

- name: Reboot the workers
  hosts: roost_workers
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  any_errors_fatal: true
  serial: [1, "{{ roost_batch | default('20%', true) }}"]
  roles:
    - roost.cluster.reboot
