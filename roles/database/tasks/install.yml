---
# Debian's package would start a cluster of its own, on the same port.
- name: Keep Debian's package from making a cluster
  when: __roost_state.debian
  block:
    - name: Make the folder for that setting
      ansible.builtin.file:
        path: "{{ __roost_no_cluster | dirname }}"
        state: directory
        mode: "0755"

    - name: Write that setting
      ansible.builtin.copy:
        content: "create_main_cluster = false\n"
        dest: "{{ __roost_no_cluster }}"
        mode: "0644"

- name: Install the package
  roost.cluster.package_transaction:
    names: ["{{ 'postgresql' if __roost_state.debian else 'postgresql-server' }}"]
    exclude: []
    stand_ins: {}
    manager: "{{ __roost_node.package_manager }}"
