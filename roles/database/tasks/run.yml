---
- name: Make the cluster, and tell it of revocations
  roost.cluster.database:
  register: __roost_cluster

- name: Write its settings, and who may connect
  ansible.builtin.template:
    src: "{{ item | basename }}.j2"
    dest: "{{ item }}"
    owner: root
    group: root
    mode: "0644"
  loop: "{{ __roost_database_files }}"

- name: Run roost-database
  roost.cluster.daemon:
    name: roost-database
    unit: "{{ lookup('ansible.builtin.template', 'roost-database.service.j2') }}"
    restart_on: [/etc/systemd/system/roost-database.service, "{{ __roost_database_files[0] }}"]
    reload_on: "{{ __roost_database_files[1:] + __roost_database_credentials }}"

- name: End the sessions of hosts that are no longer heads
  ansible.builtin.command:
    argv: [runuser, --user=postgres, --, psql, -XAtq, --host=/run/postgresql, "--port={{ __roost_node.ports.database }}", --set=ON_ERROR_STOP=1]
    stdin: "{{ lookup('ansible.builtin.template', 'intruders.sql.j2') }}"
    chdir: /
  register: __roost_ended
  changed_when: __roost_ended.stdout | length > 0
