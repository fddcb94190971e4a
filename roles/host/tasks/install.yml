---
- name: Install {{ __roost_lacking | join(' and ') }}
  roost.cluster.package_transaction:
    names: "{{ __roost_lacking }}"
    exclude: []
    stand_ins: {}
    manager: "{{ __roost_node.package_manager }}"

- name: Read the node's state again
  ansible.builtin.import_role:
    name: roost.cluster.survey
    tasks_from: state

- name: Refuse a host that still has no Python for Roost
  ansible.builtin.fail:
    msg: >-
      {{ __roost_python }} gave {{ inventory_hostname }} no Python 3.11 or newer in /usr/bin or /usr/local/bin;
      name another package in roost_python_package
  when: not __roost_state.python and not ansible_check_mode
