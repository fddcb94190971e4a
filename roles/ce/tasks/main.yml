---
- name: Certify the key of the HTTPS server
  roost.cluster.credentials:
    name: ce
    group: roost-ce
    hosts: "{{ __roost_node.https_names }}"
    release: "{{ __roost_site.release }}"
    renew: "{{ __roost_intent | default('site') == 'renew' }}"

- name: Run the compute element
  ansible.builtin.import_role:
    name: roost.cluster.daemon
  vars:
    __roost_daemon: ce
