---
# The calling role sets __roost_daemon, and holds the templates KIND.yml.j2 and roost-KIND.service.j2.
- name: Write the settings
  ansible.builtin.import_tasks: settings.yml

- name: Write the unit
  ansible.builtin.import_tasks: unit.yml

- name: Bring the daemon up to date
  ansible.builtin.import_tasks: run.yml
