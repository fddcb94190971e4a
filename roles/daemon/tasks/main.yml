---
# The calling role sets __roost_daemon, and holds the templates KIND.yml.j2 and roost-KIND.service.j2.
- name: Write the settings
  ansible.builtin.import_tasks: settings.yml

- name: Bring the unit and the daemon up to date
  ansible.builtin.import_tasks: run.yml
  vars:
    __roost_unit_text: "{{ __roost_rendered_unit }}"
