---
# -e roost_target=wn07
- name: Choose the workers
  ansible.builtin.import_playbook: parts/target.yml
  vars:
    __roost_kind: worker

- name: Return the workers to service
  hosts: roost_head:roost_ce:roost_submit:roost_workers
  gather_facts: false
  roles:
    - roost.cluster.operator
  tasks:
    - name: Resume them
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: resume
      vars:
        __roost_nodes: "{{ __roost_target.hosts }}"
