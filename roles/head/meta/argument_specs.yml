# Written by `make reference`.
---
argument_specs:
  main:
    short_description: Head
    options:
      roost_min_uid:
        type: int
        description: 'Accounts below this uid are system accounts and run no jobs. Default:
          `1000`.'
      roost_queues:
        type: dict
        description: 'Queues by name: limits, priority, workers and users. See docs/policy.md.'
      roost_groups:
        type: dict
        description: 'The tree of fair shares: share, members, limits and `groups` within. See
          docs/policy.md.'
      roost_licences:
        type: dict
        description: 'Counted resources of the whole site, as NAME: COUNT.'
      roost_limits:
        type: dict
        description: 'Limits for each user, such as {max_running: 500}. See docs/policy.md.'
      roost_user_limits:
        type: dict
        description: By user, the limits that differ from those of `roost_limits`.
      roost_reservations:
        type: dict
        description: 'Advance reservations, as NAME: {start, end, nodes, users, unix_groups,
          reason}. See docs/policy.md.'
      roost_half_life:
        type: raw
        description: 'The time in which past usage loses half its weight. Default: `1d`.'
      roost_usage_weights:
        type: dict
        description: 'What usage is made of. Default: {cpu: 1, memory: 0.25, gpu: 8}, with memory
          by the GB.'
      roost_max_draining:
        type: int
        description: 'How many workers may be kept for large jobs at a time. Default: one in
          20, and at most 100.'
      roost_impossible_jobs:
        type: str
        description: 'What to do with a job that no worker could ever run: refuse or warn. Default:
          `refuse`.'
      roost_operators:
        type: list
        description: Accounts that may see and control every job, as root may.
      roost_default_memory:
        type: raw
        description: 'Memory per core for a job that asks for none. Default: a core''s share
          of its worker, or half of that where jobs can be suspended.'
      roost_default_disk:
        type: raw
        description: 'Disk per core for a job that asks for none. Default: a core''s share of
          its worker, or half of that where jobs can be suspended.'
      roost_default_walltime:
        type: raw
        description: 'Walltime of a job that asks for none. Default: no limit.'
      roost_max_local_jobs:
        type: int
        description: 'Local-universe jobs, and DAGs, that one user may have running on a submit
          host. 0 refuses both. Default: `100`.'
      roost_arch_aliases:
        type: dict
        description: 'Other names that requirements may use for an architecture, as in {INTEL:
          X86_64}.'
      roost_lease:
        type: raw
        description: 'How long a worker may be silent before its jobs count as lost. Default:
          `20m`.'
      roost_black_hole_jobs:
        type: int
        description: 'How many jobs in a row a worker may fail by its own fault before it is
          drained. 0 is no limit. Default: `5`.'
      roost_black_hole_rest:
        type: raw
        description: 'For how long it is drained. That doubles each time, until a job succeeds
          there. Default: `10m`.'
      roost_mail:
        type: dict
        description: 'The SMTP relay for jobs'' mail, as {relay: HOST, domain: NAME, ...}. See
          docs/mail.md.'
      roost_default_notification:
        type: str
        description: 'When a job that does not say sends mail: never, complete, error or always.
          Default: `never`.'
      roost_session_lifetime:
        type: raw
        description: 'How long a browser stays signed in to the portal. Default: `12h`.'
      roost_max_token_lifetime:
        type: raw
        description: 'The longest that a token for the HTTP API may last. Default: `366d`.'
      roost_keep_history:
        type: raw
        description: 'How long finished jobs stay in the history. Default: for ever. See docs/stored-data.md.'
      roost_keep_audit:
        type: raw
        description: 'How long the record of administrative actions is kept. Default: for ever.'
      roost_ce_tags:
        type: list
        description: Software tags that the site publishes besides its runtime environments,
          such as MPICH.
