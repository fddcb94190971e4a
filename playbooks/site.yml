---
- name: Check the inventory and the hosts
  ansible.builtin.import_playbook: parts/survey.yml

- name: Prepare the hosts and install Roost
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  become: "{{ __roost_become }}"
  roles:
    - {role: roost.cluster.host, tags: always}
    - {role: roost.cluster.node, tags: always}
    - {role: roost.cluster.packages, tags: packages}

- name: Set up the database
  hosts: roost_database
  gather_facts: false
  become: "{{ __roost_become }}"
  roles:
    - {role: roost.cluster.database, tags: head}

- name: Set up the head
  hosts: roost_head
  gather_facts: false
  any_errors_fatal: true  # Or a standby would start on a store that the other has failed to move or restore.
  become: "{{ __roost_become }}"
  roles:
    - {role: roost.cluster.head, tags: head}

- name: Set up the hosts that submit jobs
  hosts: roost_head:roost_ce:roost_submit
  gather_facts: false
  become: "{{ __roost_become }}"
  roles:
    - {role: roost.cluster.submit, tags: submit}

- name: Set up the portal
  hosts: roost_head
  gather_facts: false
  become: "{{ __roost_become }}"
  tasks:
    - name: Set up the portal
      ansible.builtin.import_role:
        name: roost.cluster.head
        tasks_from: portal
      when: "'portal' in __roost_node.daemons"
      tags: head

- name: Set up the compute elements
  hosts: roost_ce
  gather_facts: false
  become: "{{ __roost_become }}"
  roles:
    - {role: roost.cluster.ce, tags: ce}

- name: Set up the workers
  hosts: roost_workers
  gather_facts: false
  become: "{{ __roost_become }}"
  roles:
    - {role: roost.cluster.worker, tags: worker}

- name: See the site work
  hosts: roost_head:roost_ce:roost_submit:roost_workers:roost_database
  gather_facts: false
  tasks:
    - name: Connect to the heads, and from the workers to the agents
      roost.cluster.reach:
        name: "{{ inventory_hostname }}"
        routes: "{{ inventory_hostname | roost.cluster.routes_from(__roost_site.nodes, ansible_play_hosts) }}"
      when: not ansible_check_mode
      tags: [ports, worker]

    - name: Wait for the workers that this run set up to join
      ansible.builtin.command:
        argv: "{{ [__roost_site.release ~ '/bin/roost', 'nodes', '--wait', '90'] + __roost_expected }}"
      vars:
        __roost_expected: "{{ groups.roost_workers | default([]) | intersect(ansible_play_hosts) }}"
      become: "{{ __roost_become }}"
      when: inventory_hostname in __roost_site.heads and __roost_expected | length > 0
      changed_when: false
      tags: worker
