---
- name: Find the units
  ansible.builtin.find:
    paths: /etc/systemd/system
    patterns: [roost-jobs.service, roost-worker.service, roost-ce.service, roost-agent.service, roost-head.service]
  register: __roost_units

# Jobs go first, so that the worker clears up after them.
- name: Stop them
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: [roost-jobs.service, roost-worker.service, roost-ce.service, roost-agent.service, roost-head.service]
  when: item in __roost_units.files | map(attribute='path') | map('basename')

- name: Close the ports
  roost.cluster.firewall:

- name: Delete the programs, settings and keys
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: >-
    {{ __roost_units.files | map(attribute='path')
       + ['/usr/local/bin/roost', '/opt/roost', '/etc/roost', '/var/lib/roost/rollout', '/run/roost-job'] }}

- name: Have systemd forget the units
  ansible.builtin.systemd_service:
    daemon_reload: true

- name: Delete the data too
  ansible.builtin.include_tasks: purge.yml
  when: roost_purge | default(false, true) | bool
