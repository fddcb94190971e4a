---
- name: See whether an earlier run left the worker unfinished
  ansible.builtin.stat:
    path: "{{ __roost_unfinished }}"
  register: __roost_earlier

- name: Decide whether the worker is in this run
  ansible.builtin.set_fact:
    __roost_in_run: >-
      {{ __roost_earlier.stat.exists
         or not ansible_play_hosts | map('extract', hostvars, ['__roost_earlier', 'stat', 'exists']) is any }}

- name: Mark it
  ansible.builtin.file:
    path: "{{ item }}"
    state: touch
    mode: "0644"
  loop: ["{{ __roost_due }}", "{{ __roost_unfinished }}"]
  when: __roost_in_run and not __roost_earlier.stat.exists
