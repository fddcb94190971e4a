---
# For one batch of workers.
- name: Pass over a worker that an earlier run finished
  ansible.builtin.meta: end_host
  when: not __roost_in_run

- name: Name the batch
  ansible.builtin.set_fact:
    __roost_nodes: "{{ ansible_play_batch }}"

- name: Drain it
  ansible.builtin.import_role:
    name: roost.cluster.operator
    tasks_from: drain

- name: See whether the worker has yet to reboot
  ansible.builtin.stat:
    path: "{{ __roost_due }}"
  register: __roost_reboot

- name: Reboot
  ansible.builtin.reboot:
    boot_time_command: sh -c 'test -e {{ __roost_due }} && echo before || echo after'
    test_command: systemctl is-active roost-worker
    reboot_timeout: 1800
  when: __roost_reboot.stat.exists or ansible_check_mode

- name: Gate the batch
  ansible.builtin.import_role:
    name: roost.cluster.operator
    tasks_from: verify

- name: Stop at a batch that failed
  ansible.builtin.fail:
    msg: The gate failed, and this batch stays drained; see the table above.
  run_once: true  # noqa: run-once[task]
  when: not __roost_passed

- name: Return the batch to service
  ansible.builtin.import_role:
    name: roost.cluster.operator
    tasks_from: resume

- name: Note that the worker is finished
  ansible.builtin.file:
    path: "{{ __roost_unfinished }}"
    state: absent
