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
      roost_operators:
        type: list
        description: Accounts that may see and control every job, as root may.
      roost_default_memory:
        type: raw
        description: 'Memory per core for a job that asks for none. Default: a core''s share
          of its worker.'
      roost_default_disk:
        type: raw
        description: 'Disk per core for a job that asks for none. Default: a core''s share of
          its worker.'
      roost_default_walltime:
        type: raw
        description: 'Walltime of a job that asks for none. Default: no limit.'
      roost_lease:
        type: raw
        description: 'How long a worker may be silent before its jobs count as lost. Default:
          `20m`.'
