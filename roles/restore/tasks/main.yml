---
# For the heads and the workers. The role of one head then makes the store.
- name: Insist on a head
  ansible.builtin.fail:
    msg: This run has not reached {{ __roost_site.heads | join(' or ') }}.
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  when: __roost_site.heads | intersect(ansible_play_hosts) | length == 0

- name: Prepare the head
  when: inventory_hostname == __roost_restorer
  any_errors_fatal: true
  block:
    - name: See whether its database has a queue
      ansible.builtin.command: /opt/roost/current/bin/roost store status --json
      when: __roost_state.uses_database
      register: __roost_status
      check_mode: false
      changed_when: false
      failed_when: false

    - name: See whether it has been restored from this backup before
      ansible.builtin.stat:
        path: /var/lib/roost/head/restored-{{ __roost_backup.taken }}.json
      register: __roost_earlier

    - name: See whether the store that this made is still sound
      ansible.builtin.command: /opt/roost/current/bin/roost store check
      when: __roost_earlier.stat.exists and __roost_has_queue and '/opt/roost/current' in __roost_state.links
      register: __roost_soundness
      check_mode: false
      changed_when: false
      failed_when: false

    # Restoring again would drop what the head has accepted since.
    - name: Decide whether to restore
      ansible.builtin.set_fact:
        __roost_restoring: "{{ not (__roost_earlier.stat.exists and __roost_has_queue) or __roost_soundness.rc | default(0) != 0 }}"

    - name: Keep a queue that it has
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} has a queue. Add -e roost_force=true to set it aside and restore the backup."
      when: __roost_restoring and __roost_has_queue and not roost_force | default(false, true) | bool

- name: Revoke the certificates of the hosts that a new head replaces
  roost.cluster.revocation:
    hosts: "{{ [inventory_hostname] + __roost_backup.heads | difference(__roost_site.heads) }}"
  throttle: 1
  any_errors_fatal: true
  when: inventory_hostname in __roost_site.heads and __roost_state.ca | length == 0 and not ansible_check_mode

- name: Hear the workers
  when: hostvars[__roost_restorer].__roost_restoring
  any_errors_fatal: true
  block:
    - name: Stop the heads and the workers' daemons, which stops no job
      ansible.builtin.systemd_service:
        name: roost-{{ item }}
        state: stopped
      loop: "{{ __roost_state.daemons | select('in', ['head', 'worker']) | sort }}"

    - name: Fetch what each worker knows
      ansible.builtin.include_tasks: testimony.yml
      when: "'worker' in __roost_state.daemons and not ansible_check_mode"

    - name: Note which were heard
      ansible.builtin.set_fact:
        __roost_witnesses: "{{ ansible_play_hosts | map('extract', hostvars) | selectattr('__roost_told', 'defined') | map(attribute='inventory_hostname') }}"
      run_once: true  # noqa: run-once[task]
