---
# -e roost_target=wn07 [-e roost_deadline=2h] [-e "roost_reason='new disk'"]
- name: Choose the workers
  ansible.builtin.import_playbook: parts/target.yml
  vars:
    __roost_kind: worker

- name: Drain the workers
  hosts: roost_head:roost_ce:roost_submit:roost_workers
  gather_facts: false
  roles:
    - roost.cluster.operator
  tasks:
    - name: Drain them
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: drain
      vars:
        __roost_nodes: "{{ __roost_target.hosts }}"
        __roost_reason: "{{ roost_reason | default('', true) }}"
