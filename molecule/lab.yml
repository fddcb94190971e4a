---
- name: Start or remove the scenario's lab
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Run the lab command  # noqa: no-changed-when
      ansible.builtin.command:
        cmd: "{{ ansible_playbook_python }} -m lab {{ lab_command }}"
        chdir: "{{ playbook_dir }}/.."
