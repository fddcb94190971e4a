---
# For the head and the workers. The head's own role then makes the store.
- name: Insist on the head
  ansible.builtin.fail:
    msg: This run has not reached {{ __roost_site.head }}.
  run_once: true  # noqa: run-once[task]
  any_errors_fatal: true
  when: __roost_site.head not in ansible_play_hosts

- name: Prepare the head
  when: inventory_hostname == __roost_site.head
  any_errors_fatal: true
  block:
    - name: See whether it has been restored from this backup before
      ansible.builtin.stat:
        path: /var/lib/roost/head/restored-{{ __roost_backup.taken }}.json
      register: __roost_earlier

    - name: See whether the store that this made is still sound
      ansible.builtin.command: /opt/roost/current/bin/roost store check
      when: __roost_earlier.stat.exists and __roost_state.queue and '/opt/roost/current' in __roost_state.links
      register: __roost_soundness
      check_mode: false
      changed_when: false
      failed_when: false

    # Restoring again would drop what the head has accepted since.
    - name: Decide whether to restore
      ansible.builtin.set_fact:
        __roost_restoring: "{{ not (__roost_earlier.stat.exists and __roost_state.queue) or __roost_soundness.rc | default(0) != 0 }}"

    - name: Keep a queue that it has
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} has a queue. Add -e roost_force=true to set it aside and restore the backup."
      when: __roost_restoring and __roost_state.queue and not roost_force | default(false, true) | bool

    - name: Revoke the certificates of the host that it replaces
      roost.cluster.revocation:
        hosts: ["{{ inventory_hostname }}", "{{ __roost_backup.head }}"]
      when: __roost_state.ca | length == 0 and not ansible_check_mode

- name: Hear the workers
  when: hostvars[__roost_site.head].__roost_restoring
  any_errors_fatal: true
  block:
    - name: Stop the head and the workers' daemons, which stops no job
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
