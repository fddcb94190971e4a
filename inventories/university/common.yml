---
# What the two environments share. Each has a link to this file in its group_vars.
roost_operators: [admin1]
roost_shared_paths: [/home, /software]
roost_health_checks:
  home: mountpoint /home
roost_queues:
  short: {max_walltime: 2h}
  normal: {max_walltime: 24h, default: true}
  long: {max_walltime: 30d, per_user: {max_running_cpus: 64}, when_preempted: suspend}
  # The owners of some machines go first on them.
  physics:
    priority: 10
    max_walltime: 30d
    unix_groups: [physics]
    requirements: owner_group == "physics"
    preempts: [short, normal, long]
  # List workers in `nodes` to set them aside.
  reserved: {exclusive: true, nodes: [], unix_groups: [course]}
  maintenance: {exclusive: true, nodes: [], users: [admin1]}
roost_groups:
  physics: {share: 40, unix_groups: [physics]}
  chemistry: {share: 40, unix_groups: [chemistry]}
  others: {share: 20, everyone: true}
