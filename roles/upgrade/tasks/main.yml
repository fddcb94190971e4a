---
# For one batch of hosts.
- name: Pass over a host on which this release has passed before
  ansible.builtin.meta: end_host
  when: >-
    __roost_state.links.get('/opt/roost/proven') == __roost_site.release
    and __roost_state.links.get('/opt/roost/current') == __roost_site.release

- name: Put the release in use
  block:
    - name: Install it, and restart the daemons
      ansible.builtin.import_tasks: install.yml
  rescue:
    - name: Note why that failed
      ansible.builtin.set_fact:
        __roost_upgrade_problem: "{{ inventory_hostname }}: {{ ansible_failed_result.stderr | default(ansible_failed_result.msg, true) }}"

- name: Note how the batch stands
  ansible.builtin.set_fact:
    __roost_batch_problems: "{{ ansible_play_batch | map('extract', hostvars, '__roost_upgrade_problem') | select('defined') }}"
    __roost_nodes: "{{ ansible_play_batch | select('in', groups.roost_workers | default([])) }}"
    __roost_passed: true

- name: Gate the batch
  ansible.builtin.import_role:
    name: roost.cluster.operator
    tasks_from: verify
  when: __roost_batch_problems | length == 0 and groups.roost_workers | default([]) | length > 0

- name: Undo a batch that failed
  when: __roost_batch_problems | length > 0 or not __roost_passed
  block:
    - name: Roll it back
      ansible.builtin.import_role:
        name: roost.cluster.rollback
      vars:
        # A host that had this release before the run may have had it, and new settings, for long.
        __roost_keep_settings: "{{ __roost_state.links.get('/opt/roost/current') == __roost_site.release }}"

    - name: Stop the upgrade
      ansible.builtin.fail:
        msg: >-
          The gate failed, and the hosts of this batch have their earlier release, if they had one.
          {{ __roost_batch_problems | join(' ') or 'See the table above.' }}
      run_once: true  # noqa: run-once[task]
      any_errors_fatal: true

- name: Note that the release has passed
  roost.cluster.prove:
