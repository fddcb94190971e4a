---
- name: Make the accounts of daemons and test jobs
  ansible.builtin.user:
    name: "{{ item }}"
    system: true
    home: /nonexistent
    create_home: false
    shell: /usr/sbin/nologin
  loop: "{{ __roost_node.daemons | map('extract', __roost_accounts) | unique }}"
  when: item not in __roost_state.accounts

- name: Install the release
  roost.cluster.release:
    path: "{{ __roost_site.release }}"
    wheel: "{{ __roost_site.wheel }}"
    cache: "{{ __roost_site.cache_dir }}"
    python: "{{ __roost_state.python }}"
    platform: "{{ __roost_state.platform }}"
  when: __roost_site.release not in __roost_state.releases

- name: Make the release the current one, and link its commands
  roost.cluster.activate:
    release: "{{ __roost_site.release }}"
    commands: "{{ __roost_state.commands }}"
  when: >-
    __roost_state.links.get('/opt/roost/current') != __roost_site.release
    or __roost_state.links.get('/usr/local/bin/roost') != '/opt/roost/current/bin/roost'
    or __roost_state.linked_commands != __roost_state.commands

- name: Retire the daemons of groups that the host has left
  ansible.builtin.include_tasks: retire.yml
  loop: "{{ __roost_state.daemons | difference(__roost_node.daemons) }}"
  loop_control:
    loop_var: __roost_retired

- name: Certify the node's key
  roost.cluster.credentials:
    name: node
    group: "{{ __roost_key_group }}"
    kinds: "{{ __roost_node.kinds }}"
    release: "{{ __roost_site.release }}"
    renew: "{{ __roost_intent | default('site') == 'renew' }}"
  when: inventory_hostname in __roost_site.rolled_out and __roost_node.kinds | length > 0

- name: Certify the node's keys for other sites
  roost.cluster.site_credentials:
    site: "{{ item }}"
    release: "{{ __roost_site.release }}"
    renew: "{{ __roost_intent | default('site') == 'renew' }}"
  loop: "{{ __roost_node.sites | list }}"

- name: Delete the keys for sites that it no longer reaches
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ __roost_state.site_files | difference(__roost_node.sites.values() | map(attribute='files') | flatten) }}"

- name: Write the secrets of the site's own commands
  ansible.builtin.copy:
    content: "{{ roost_secrets | to_json(ensure_ascii=false, sort_keys=true) }}"
    dest: /etc/roost/secrets
    owner: root
    group: "{{ __roost_key_group }}"
    mode: "0640"
  when: __roost_needs_secrets
  no_log: true
  diff: false

- name: Delete secrets that the host no longer needs
  ansible.builtin.file:
    path: /etc/roost/secrets
    state: absent
  when: __roost_state.secrets and not __roost_needs_secrets

- name: Keep users without a job off a worker, or stop doing so
  roost.cluster.logins:
    rules: "{{ __roost_node.logins }}"
    accounts: ["{{ __roost_state.login }}", "{{ ansible_user | default('') }}"]
  when: __roost_node.logins | length > 0 or __roost_state.login_rules
