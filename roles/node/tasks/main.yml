---
- name: Make the daemons' accounts
  ansible.builtin.user:
    name: "{{ item }}"
    system: true
    home: /nonexistent
    create_home: false
    shell: /usr/sbin/nologin
  loop: "{{ __roost_node.daemons | select('in', __roost_accounts) | map('extract', __roost_accounts) }}"
  when: item not in __roost_state.accounts

- name: Install the release
  roost.cluster.release:
    path: "{{ __roost_site.release }}"
    wheel: "{{ __roost_site.wheel }}"
    cache: "{{ __roost_site.cache_dir }}"
    python: "{{ __roost_state.python }}"
    platform: "{{ __roost_state.platform }}"
  when: __roost_site.release not in __roost_state.releases

- name: Point the commands at the release
  ansible.builtin.file:
    path: "{{ item.path }}"
    src: "{{ item.target }}"
    state: link
    follow: false
    force: "{{ ansible_check_mode }}"
  loop:
    - {path: /opt/roost/current, target: "{{ __roost_site.release }}"}
    - {path: /usr/local/bin/roost, target: /opt/roost/current/bin/roost}
  loop_control:
    label: "{{ item.path }}"
  when: __roost_state.links.get(item.path) != item.target

- name: Retire the daemons of groups that the host has left
  ansible.builtin.include_tasks: retire.yml
  loop: "{{ __roost_state.daemons | difference(__roost_node.daemons) }}"
  loop_control:
    loop_var: __roost_retired

- name: Certify the node's key
  roost.cluster.credentials:
    name: node
    group: "{{ __roost_accounts.head if 'head' in __roost_node.daemons else 'root' }}"
    kinds: "{{ __roost_node.kinds }}"
    release: "{{ __roost_site.release }}"
    authority: "{{ __roost_site.ca_dir }}"
