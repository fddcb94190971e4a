---
roost_shared_paths: [/home]
roost_no_pid_namespace_groups: [pilots]

roost_ce_trusted_cas: [/etc/roost-lab/grid-ca.pem]
roost_ce_rules:
  - {subject: /CN=alice, pool: grid}
roost_pool_accounts:
  grid: {count: 3, first_uid: 30000}

# The nodes' addresses are only in the lab's SSH configuration, which goes when the lab does.
lab_name: demo
ansible_ssh_args: -F /var/lib/roost-lab/{{ lab_name }}/ssh_config
ansible_user: deploy
roost_ca_dir: /var/lib/roost-lab/{{ lab_name }}/ca
roost_cache_dir: /var/cache/roost-lab/wheels
