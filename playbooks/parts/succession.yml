---
# One step of replace_ca.yml. The caller sets __roost_step.
- name: Take the next step with the CA
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Leave no host behind
      ansible.builtin.fail:
        msg: >-
          {{ __roost_missing | join(', ') }} would be cut off. Run this again once every host can be reached,
          or add -e roost_force=true and run site.yml when they are back.
      vars:
        __roost_missing: "{{ __roost_site.rolled_out | difference(ansible_play_hosts) | sort }}"
        __roost_is_headless: "{{ __roost_site.heads is subset(__roost_missing) or __roost_site.database_host in __roost_missing }}"
      run_once: true  # noqa: run-once[task]
      when: __roost_is_headless or (__roost_missing | length > 0 and not roost_force | default(false, true) | bool)

    - name: Change the CA's folder
      roost.cluster.succession:
        step: "{{ __roost_step }}"
      run_once: true  # noqa: run-once[task]

- name: Roll that out
  ansible.builtin.import_playbook: ../site.yml
  vars:
    __roost_intent: replace_ca
