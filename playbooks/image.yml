---
# -e roost_target=cloud01 -e ansible_host=ADDRESS
- name: Choose the machine
  ansible.builtin.import_playbook: parts/target.yml
  vars:
    __roost_kind: cloud machine

- name: Make it the image that cloud machines boot from
  hosts: roost_cloud
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  pre_tasks:
    - name: Leave the other machines alone
      ansible.builtin.meta: end_host
      when: inventory_hostname not in __roost_target.hosts

    - name: Survey it
      ansible.builtin.import_role:
        name: roost.cluster.survey

    - name: Keep keys out of the image
      ansible.builtin.fail:
        msg: This machine has been part of a site. Make the image from a new one.
      when: __roost_state.ca | length > 0
  roles:
    - roost.cluster.host
    - roost.cluster.node
    - roost.cluster.packages
  tasks:
    - name: Set up the worker, without starting it
      ansible.builtin.import_role:
        name: roost.cluster.worker
        tasks_from: image
