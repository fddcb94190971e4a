---
- name: Make the folder for journald's settings
  ansible.builtin.file:
    path: /etc/systemd/journald.conf.d
    state: directory
    mode: "0755"

- name: Write the journal's bounds
  ansible.builtin.copy:
    dest: /etc/systemd/journald.conf.d/roost.conf
    content: |
      # Written by Ansible.
      [Journal]
      {% for line in __roost_node.journal %}
      {{ line }}
      {% endfor %}
    mode: "0644"
  register: __roost_journal

# Daemons keep their streams through a restart.
- name: Have journald read them  # noqa: no-handler
  ansible.builtin.systemd_service:
    name: systemd-journald
    state: restarted
  when: __roost_journal is changed
