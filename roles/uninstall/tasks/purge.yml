---
- name: Find the pool accounts that the rollout made
  ansible.builtin.find:
    paths: /var/lib/roost/homes
    file_type: directory
  register: __roost_homes
  when: __roost_site.pools | length > 0 and inventory_hostname in groups.roost_workers | default([])

- name: Delete Roost's accounts
  ansible.builtin.user:
    name: "{{ item }}"
    state: absent
  loop: "{{ ['roost', 'roost-ce', 'roost-portal', 'roost-test'] + __roost_homes.files | default([]) | map(attribute='path') | map('basename') }}"

- name: Delete the queue, the history, the sessions and the jobs' volumes
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ ([roost_scratch_dir ~ '/volumes'] if roost_scratch_dir | default(none) else []) + ['/var/lib/roost'] }}"

- name: Delete the database, but leave PostgreSQL's package
  ansible.builtin.file:
    path: ~postgres/roost
    state: absent
  when: inventory_hostname == __roost_site.database_host
