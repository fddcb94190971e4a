# Written by `make reference`.
---
argument_specs:
  main:
    short_description: Submit hosts, the head and compute elements
    options:
      roost_min_uid:
        type: int
        description: 'Accounts below this uid are system accounts and run no jobs. Default:
          `1000`.'
      roost_shared_paths:
        type: list
        description: Folders that this host shares with the other hosts that list them.
      roost_shared_domain:
        type: str
        description: 'Hosts share a path only if this name is the same, for sites with two different
          /home. Default: `site`.'
      roost_site_name:
        type: str
        description: 'The server''s name in PBS job ids and in `queue@server`. Default: the
          head''s, up to its first dot.'
      roost_sites:
        type: dict
        description: 'Other sites that this host''s users can reach, as NAME: {head: HOST, ...}.
          See docs/sites.md.'
      roost_checkpoint_quota:
        type: raw
        description: 'How much of one user''s checkpoints this submit host keeps. Default: `500GB`.'
      roost_default_universe:
        type: str
        description: 'The universe of a submit file that names none. Default: `vanilla`.'
      roost_submit_templates:
        type: dict
        description: 'Lines that a submit file takes in with `use template : NAME`, as NAME:
          TEXT.'
      roost_max_request_rate:
        type: int
        description: 'Requests a minute that one user may make of a submit host, the CE or the
          portal. Default: `600000`.'
      roost_local_job_memory:
        type: raw
        description: 'The memory that each process of a local job, a DAG or a DAG''s script
          may allocate. Default: `16GB`.'
      roost_local_job_processes:
        type: int
        description: 'Those can start no process or thread once their owner has so many on the
          host. Default: `16384`.'
