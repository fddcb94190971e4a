---
# -e roost_target=wn07 [-e roost_deadline=2h]
- name: Choose the hosts
  ansible.builtin.import_playbook: parts/target.yml
  vars:
    __roost_kind: host or former host

- name: Drain the hosts and revoke their certificates
  hosts: roost_head
  gather_facts: false
  any_errors_fatal: true
  become: "{{ __roost_become | default(false) }}"
  vars:
    __roost_nodes: "{{ __roost_target.hosts }}"
    __roost_leaving: "{{ __roost_target.hosts }}"
    __roost_reason: "{{ roost_reason | default('removed from the site', true) }}"
  pre_tasks:
    - name: Keep a head, and the database
      ansible.builtin.fail:
        msg: The site needs {{ __roost_needed | join(' or ') }}. restore.yml moves its queue, and uninstall.yml ends it.
      vars:
        __roost_needed: "{{ __roost_site.heads if __roost_site.heads is subset(__roost_nodes) else [__roost_site.database_host] }}"
      when: __roost_needed is subset(__roost_nodes)

    - name: Leave the work to the head that stays
      ansible.builtin.meta: end_host
      when: inventory_hostname in __roost_nodes

    - name: Keep the operators' hosts
      ansible.builtin.fail:
        msg: Take the host out of roost_operator_hosts, and run site.yml, before you remove it.
      when: __roost_nodes | intersect(roost_operator_hosts | default([], true)) | length > 0
  roles:
    - roost.cluster.login
    - roost.cluster.operator
  tasks:
    - name: Drain those that are workers
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: drain

    - name: Keep a worker that still has output to deliver
      ansible.builtin.fail:
        msg: >-
          {{ __roost_drained.keeping | join(', ') }}: holding output that could not be delivered, or kept scratch;
          see `roost jobs --all` and `roost scratch`. Release or cancel those jobs, delete the scratch,
          or add -e roost_force=true.
      when: __roost_drained.keeping | length > 0 and not roost_force | default(false, true) | bool

    - name: Revoke their certificates
      roost.cluster.revocation:
        hosts: "{{ __roost_nodes }}"
        remove: true
      run_once: true  # noqa: run-once[task]
      register: __roost_authority

    - name: Tell the head
      ansible.builtin.import_role:
        name: roost.cluster.head
        tasks_from: revoke

    - name: Have it read that
      ansible.builtin.import_role:
        name: roost.cluster.daemon
        tasks_from: run
      vars:
        __roost_daemon: head

    - name: Drop the drains, which have done their job
      ansible.builtin.import_role:
        name: roost.cluster.operator
        tasks_from: resume

- name: Shut them out of the database
  hosts: roost_database
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  vars: &revocations
    __roost_revocations: "{{ __roost_site.heads | map('extract', hostvars, '__roost_authority') | select('defined') }}"
  pre_tasks:
    - name: Learn what was revoked
      ansible.builtin.set_fact:
        __roost_authority: "{{ __roost_revocations | first }}"
      when: __roost_revocations | length > 0
  roles:
    - roost.cluster.login
  tasks:
    - name: Tell it of the revocations
      ansible.builtin.import_role:
        name: roost.cluster.database
        tasks_from: run
      when: __roost_revocations | length > 0

- name: Uninstall Roost from those that can be reached
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  become: "{{ __roost_become | default(false) }}"
  ignore_unreachable: true
  vars: *revocations
  tasks:
    - name: Leave the other hosts alone
      ansible.builtin.meta: end_host
      when: inventory_hostname not in __roost_target.hosts

    - name: Stop if --limit has left the head out
      ansible.builtin.fail:
        msg: Nothing was revoked, since this run does not include {{ __roost_site.heads | join(' or ') }}.
      when: __roost_revocations | length == 0

    - name: Try the host
      ansible.builtin.raw: "true"
      become: false
      check_mode: false
      changed_when: false
      register: __roost_answer

    - name: Pass over a host that is gone
      ansible.builtin.meta: end_host
      when: __roost_answer is unreachable

    - name: Log in
      ansible.builtin.import_role:
        name: roost.cluster.login

    - name: Uninstall
      ansible.builtin.import_role:
        name: roost.cluster.uninstall
