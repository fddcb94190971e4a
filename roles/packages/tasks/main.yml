---
- name: Leave alone a host that lists no packages
  ansible.builtin.meta: end_role
  when: __roost_node.packages.names | length == 0

- name: See what is missing, and who provides what
  roost.cluster.package_state: &state
    names: "{{ __roost_node.packages.names }}"
    stand_ins: "{{ __roost_node.packages.stand_ins }}"
    manager: "{{ __roost_node.package_manager }}"
  register: __roost_packages_before

- name: Install and repair, in order
  roost.cluster.package_transaction:
    names: "{{ item.install }}"
    exclude: "{{ item.exclude }}"
    stand_ins: "{{ item.stand_ins }}"
    manager: "{{ __roost_node.package_manager }}"
  loop: "{{ __roost_node.packages.transactions }}"
  loop_control:
    label: "{{ item.install | join(' ') }}"
    break_when: __roost_transaction is failed
  when: item.install | intersect(__roost_packages_before.unsound) | length > 0
  register: __roost_transaction

# A later transaction can undo an earlier one, as when a package obsoletes another.
- name: Verify who provides what
  roost.cluster.package_state: *state
  when: __roost_packages_before.unsound | length > 0 and not ansible_check_mode
  register: __roost_packages_after
  failed_when: __roost_packages_after is failed or __roost_packages_after.unsound | length > 0
