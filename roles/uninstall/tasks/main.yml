---
- name: Let everyone log in again
  roost.cluster.logins:

- name: Find the units
  ansible.builtin.find:
    paths: /etc/systemd/system
    patterns: &units
      [roost-jobs.service, roost-worker.service, roost-ce.service, roost-portal.service, roost-agent.service, roost-head.service,
       roost-database.service, roost-jobs.service]
  register: __roost_units

# Jobs go first, so that the worker clears up after them. It restarts to do so, and their unit with it.
- name: Stop them
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: *units
  when: item in __roost_units.files | map(attribute='path') | map('basename')

- name: Close the ports
  roost.cluster.firewall:

- name: Delete the links to the commands and their man pages
  ansible.builtin.command: >-
    find /usr/local/bin/ /usr/local/share/ -maxdepth 3 -lname /opt/roost/current/*
    -print {{ '' if ansible_check_mode else '-delete' }}
  register: __roost_links
  check_mode: false
  changed_when: __roost_links.stdout | length > 0

- name: Delete the programs, settings and keys
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: >-
    {{ __roost_units.files | map(attribute='path')
       + ['/opt/roost', '/etc/roost', '/var/lib/roost/rollout', '/run/roost-job', '/run/roost-scratch',
          '/var/lib/bdii/gip/provider/roost', '/etc/postgresql-common/createcluster.d/roost.conf',
          '/etc/systemd/journald.conf.d/roost.conf'] }}

- name: Have systemd forget the units
  ansible.builtin.systemd_service:
    daemon_reload: true

- name: Delete the data too
  ansible.builtin.include_tasks: purge.yml
  when: roost_purge | default(false, true) | bool
