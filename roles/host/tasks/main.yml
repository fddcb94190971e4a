---
- name: Install the Python and tools that the host lacks
  ansible.builtin.include_tasks: install.yml
  when: __roost_lacking | length > 0

- name: Open Roost's ports in the firewall
  roost.cluster.firewall:
    ports: "{{ __roost_node.ports.values() | list }}"
    public_ports: "{{ __roost_node.public_ports }}"
    networks: "{{ __roost_node.mpi.networks }}"
    warning: "{{ __roost_node.mpi.warning }}"
    address: "{{ __roost_node.address }}"
    zones: "{{ __roost_node.firewall_zones }}"
  when:
    - __roost_node.open_firewall
    - __roost_state.programs | intersect(['firewall-cmd', 'ufw']) | length > 0
    - __roost_node.ports | length > 0 or __roost_node.mpi.values() is any or __roost_state.opened_ports

- name: Bound the journal
  ansible.builtin.include_tasks: journal.yml
  when: __roost_node.journal | length > 0

# The policy's own labels for these places are the right ones. A new release is labelled as it is installed.
- name: Restore the SELinux labels of Roost's files
  ansible.builtin.command: >-
    restorecon -R -i -v {{ '-n' if ansible_check_mode else '' }} /opt/roost /etc/roost /usr/local/bin/roost
  when: __roost_state.selinux
  check_mode: false
  register: __roost_labels
  changed_when: __roost_labels.stdout | length > 0
