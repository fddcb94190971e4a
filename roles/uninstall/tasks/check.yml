---
- name: Keep the database for as long as there are heads
  ansible.builtin.fail:
    msg: "{{ inventory_hostname }} has the queue. Uninstall the heads in the same run, or add -e roost_force=true."
  any_errors_fatal: true
  when: inventory_hostname == __roost_site.database_host and __roost_site.heads is not subset(__roost_target.hosts)

- name: See which daemons run  # noqa: command-instead-of-module
  ansible.builtin.command: systemctl is-active roost-head roost-worker
  register: __roost_active
  check_mode: false
  changed_when: false
  failed_when: false

- name: Ask the head about the jobs of the whole site
  ansible.builtin.command: /opt/roost/current/bin/roost nodes --json
  when: __roost_active.stdout_lines[0] == 'active'
  register: __roost_workers
  check_mode: false
  changed_when: false
  any_errors_fatal: true

- name: Stop the worker's daemon, so that it takes no new job
  ansible.builtin.systemd_service:
    name: roost-worker
    state: stopped
  when: __roost_active.stdout_lines[1] == 'active'

- name: Look for its jobs, for output that is not delivered yet, and for kept scratch
  ansible.builtin.find:
    paths: [/var/lib/roost/worker/attempts, /var/lib/roost/worker/leases]
    patterns: ["*[0-9]", "scratch-*", "job_*"]
  register: __roost_attempts
  when: "'worker' in __roost_node.daemons"

- name: Note the workers that have any
  ansible.builtin.set_fact:
    __roost_busy: >-
      {{ __roost_workers.stdout | default('[]') | from_json | selectattr('jobs') | map(attribute='name')
         + ([inventory_hostname] if __roost_attempts.matched | default(0) else []) }}

- name: Leave them alone
  vars:
    __roost_all_busy: "{{ ansible_play_hosts | map('extract', hostvars, '__roost_busy') | flatten | unique | sort }}"
  when: __roost_all_busy | length > 0
  block:
    - name: Start the worker's daemon again
      ansible.builtin.systemd_service:
        name: roost-worker
        state: started
      when: __roost_active.stdout_lines[1] == 'active'

    - name: Refuse
      ansible.builtin.fail:
        msg: >-
          There are jobs on {{ __roost_all_busy | join(', ') }}, running or with output to deliver or kept scratch.
          Drain them first, or add -e roost_force=true.
      run_once: true  # noqa: run-once[task]
      any_errors_fatal: true
