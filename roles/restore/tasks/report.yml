---
- name: Read what the restore found
  ansible.builtin.slurp:
    src: /var/lib/roost/head/restored-{{ __roost_backup.taken }}.json
  register: __roost_summary

- name: Say it
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.template', 'report.j2').splitlines() }}"
  vars:
    __roost_found: "{{ __roost_summary.content | b64decode | from_json }}"
