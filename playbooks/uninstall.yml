---
# -e roost_target=all [-e roost_purge=true]
- name: Choose the hosts
  ansible.builtin.import_playbook: parts/target.yml
  vars:
    __roost_kind: host

- name: Uninstall Roost
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  tasks:
    - name: Leave the other hosts alone
      ansible.builtin.meta: end_host
      when: inventory_hostname not in __roost_target.hosts

    - name: Log in
      ansible.builtin.import_role:
        name: roost.cluster.login

    - name: See that no job is harmed
      ansible.builtin.import_role:
        name: roost.cluster.uninstall
        tasks_from: check
      when: not roost_force | default(false, true) | bool

    - name: Uninstall
      ansible.builtin.import_role:
        name: roost.cluster.uninstall
