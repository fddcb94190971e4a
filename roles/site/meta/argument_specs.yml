# Written by `make reference`.
---
argument_specs:
  main:
    short_description: Rollout
    options:
      roost_address:
        type: str
        description: 'The name or address at which the other hosts reach this one. Default:
          `ansible_host`, or the inventory name if that is unset or a loopback address.'
      roost_submit_users:
        type: list
        description: 'The only accounts that may submit from this host. Default: all but system
          accounts.'
      roost_operator_hosts:
        type: list
        description: 'The hosts on which operators have their rights. Default: the heads.'
      roost_outside_hosts:
        type: dict
        description: 'Other sites'' submit hosts that this site accepts, as NAME: {address:
          HOST, port: N, users: [NAME]}. See docs/sites.md.'
      roost_postgresql:
        type: dict
        description: 'The site''s own PostgreSQL, to keep the queue in, as {hosts: [HOST], user:
          NAME, ...}. See docs/standby.md.'
      roost_database_password:
        type: str
        description: That user's password. Only the heads get it. Keep it in Ansible Vault.
        no_log: true
      roost_database_port:
        type: int
        description: 'The port of PostgreSQL on the host in `roost_database`. Default: `5432`.'
      roost_dialect_commands:
        type: str
        description: 'Whether a host with an agent has `condor_submit` and the like in /usr/local/bin:
          auto, unless it has that batch system''s own commands; always; or never. Default:
          `auto`.'
      roost_ca_dir:
        type: str
        description: 'The controller''s folder for the site''s certificate authority. Default:
          `~/.local/share/roost/ca/` and the head''s inventory name.'
      roost_ca_passphrase:
        type: str
        description: Encrypts the CA's key on the controller. Keep it in Ansible Vault.
        no_log: true
      roost_site_passphrases:
        type: dict
        description: 'The `roost_ca_passphrase` of each site in `roost_sites`. Default: this
          site''s.'
        no_log: true
      roost_secrets:
        type: dict
        description: Environment variables for the site's own commands on this host. Never shown.
        no_log: true
      roost_cache_dir:
        type: str
        description: 'The controller''s folder for built and fetched wheels. Default: `~/.cache/roost`.'
      roost_log_size:
        type: raw
        description: 'The most disk that the host''s whole journal may take. Default: as the
          host has it. In a personal pool, each daemon''s log: 64MB.'
      roost_keep_journal:
        type: raw
        description: 'How long the host''s whole journal is kept. Default: as the host has it.'
      roost_open_firewall:
        type: bool
        description: 'Open Roost''s ports in an active firewalld or ufw. False leaves it alone.
          Default: `true`.'
      roost_firewall_zones:
        type: list
        description: 'The zones of firewalld to open them in. Default: that of the host''s address.'
      roost_mpi_networks:
        type: list
        description: The workers' own networks, such as `10.1.0.0/16`. A worker's active firewall
          is opened to them for TCP ports from 1024 up, which MPI's ranks need. `[]` says that
          none are to be.
      roost_python_package:
        type: str
        description: 'The package to install if the host''s Python is too old, or a pre-release.
          Default, only if it is too old: `python3.11` on Debian and Ubuntu, `python3.12` elsewhere.'
      roost_ignore_uids:
        type: list
        description: Users whose uid on this host may differ from that on others.
      roost_logins:
        type: str
        description: 'Who may log in to a worker by SSH: anyone, or with `jobs` only those who
          have a job there, whose limits the session joins. See docs/logins.md. Default: `anyone`.'
      roost_stray_processes:
        type: str
        description: 'What a worker does about users'' processes outside jobs: ignore, report
          or end. Default: `ignore`.'
      roost_login_users:
        type: list
        description: Accounts that are exempt from those two, as operators and system accounts
          are.
      roost_login_groups:
        type: list
        description: 'Unix groups whose members are exempt too. Default: `["sudo","wheel"]`.'
      roost_max_clock_skew:
        type: raw
        description: 'How far the host''s clock may be from the controller''s. Default: `1m`.'
      roost_packages:
        type: list
        description: System packages that this host must have, by name. See docs/packages.md.
      roost_package_rules:
        type: list
        description: 'Rules {package: NAME, before: [NAME], never_stands_in_for: [NAME], optional:
          BOOL}. See docs/packages.md.'
      roost_package_presets:
        type: list
        description: 'Ready-made packages and rules, added to the host''s own: grid_worker.'
      roost_package_manager:
        type: str
        description: 'apt, dnf, or auto for apt on Debian and its derivatives and dnf elsewhere.
          Default: `auto`.'
