# Written by `make reference`.
---
argument_specs:
  main:
    short_description: Workers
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
      roost_cpus:
        type: int
        description: 'CPUs to offer. Default: detected. Jobs are not pinned if this is more
          than the host has.'
      roost_count_hyperthreads:
        type: bool
        description: 'Count each hardware thread as a CPU, not each core. Default: `true`.'
      roost_reserved_cpus:
        type: int
        description: 'CPUs kept back for the system. Default: `0`.'
      roost_memory:
        type: raw
        description: 'Memory to offer. Default: detected, less the reserve.'
      roost_reserved_memory:
        type: raw
        description: 'Memory kept back for the system. Default: 5%, at least 256MB and at most
          8GB.'
      roost_disk:
        type: raw
        description: 'Disk to offer. Default: the scratch folder''s free space, less the reserve.'
      roost_reserved_disk:
        type: raw
        description: 'Disk kept back for the system. Default: 10% of the free space.'
      roost_scratch_dir:
        type: str
        description: 'Local folder for the jobs'' volumes. Default: inside the worker''s state
          folder.'
      roost_scratch:
        type: dict
        description: 'Where jobs'' `$SCRATCHDIR` is, as {local: {path: PATH, size: SIZE}, ssd:
          ..., shared: ...}. Default: local scratch comes out of the worker''s disk. See docs/scratch.md.'
      roost_keep_scratch:
        type: raw
        description: 'How long files that a job leaves in its `$SCRATCHDIR` are kept. Default:
          `3d`.'
      roost_user_scratch:
        type: str
        description: A folder, such as /scratch, in which each job's owner gets one of their
          own name.
      roost_wipe_paths:
        type: list
        description: More folders from which a pool account's files are deleted before it is
          reused.
      roost_properties:
        type: dict
        description: Attributes for jobs' requirements and rank to refer to.
      roost_benchmark:
        type: dict
        description: 'The score of one CPU, for grid accounting, as {hepscore23: 12.5}. Also
          hepspec and si2k.'
      roost_gpus:
        type: list
        description: 'GPUs to offer, each as {type: NAME, devices: [PATH], properties: {NAME:
          VALUE}}. Default: the detected NVIDIA and AMD ones. See docs/isolation.md.'
      roost_resources:
        type: dict
        description: 'Other counted things that jobs can ask for, as NAME: COUNT.'
      roost_java:
        type: str
        description: 'The program that runs Java jobs; empty for none. Default: java, if it
          is installed.'
      roost_apptainer:
        type: str
        description: 'The Apptainer that runs container jobs; empty for none. Default: apptainer,
          if it is installed.'
      roost_podman:
        type: str
        description: 'Likewise Podman, which is used where Apptainer does not work. Default:
          podman.'
      roost_install_containers:
        type: str
        description: Install the system's package of this container runtime. See docs/containers.md.
      roost_max_processes:
        type: int
        description: 'Processes and threads that one job may have. Default: `4096`.'
      roost_ulimits:
        type: dict
        description: 'Limits on each process of a job, as NAME: VALUE or unlimited: the sizes
          core, memlock, msgqueue and stack, and nofile, rtprio and sigpending. memlock is unlimited
          by default, where the host allows.'
      roost_no_pid_namespace_groups:
        type: list
        description: Unix groups whose members' jobs run without a PID namespace.
      roost_allow_setuid:
        type: bool
        description: 'Let jobs gain privileges from set-uid and set-gid programs, and from file
          capabilities. Default: `false`.'
      roost_health_checks:
        type: dict
        description: Shell commands by name. While one fails, the worker is given no jobs.
      roost_health_interval:
        type: raw
        description: 'The time between health checks. Default: `1m`.'
      roost_prologue:
        type: str
        description: A shell command that the worker runs before each job.
      roost_epilogue:
        type: str
        description: A shell command that the worker runs after each job's program.
      roost_hook_timeout:
        type: raw
        description: 'How long a health check, prologue or epilogue may take. Default: `1m`.'
      roost_desktop:
        type: bool
        description: 'The worker is a guest on someone''s desktop, and gives way to them. See
          docs/desktops.md. Default: `false`.'
      roost_desktop_policy:
        type: dict
        description: When a desktop starts, suspends, continues and evicts jobs. See docs/desktops.md.
      roost_forward:
        type: dict
        description: 'The worker runs no job itself, but is a gateway to another cluster, as
          {system: slurm or htcondor, cpus: N, spool: PATH, ...}. See docs/forwarding.md.'
      roost_url_commands:
        type: dict
        description: Shell commands that download and upload jobs' URLs, by scheme in lower
          case.
      roost_url_tries:
        type: int
        description: 'How often a URL is tried while its failure may pass. Default: `6`.'
      roost_url_timeout:
        type: raw
        description: 'How long the transfer of a URL may stand still. Default: `2m`.'
      roost_file_timeout:
        type: raw
        description: 'How long a job''s start, or the transfer of its files, may stand still
          before the job is held. Default: `10m`.'
      roost_x509_cert_dir:
        type: str
        description: 'The grid''s CAs, as a hashed folder. Default: /etc/grid-security/certificates,
          if it exists.'
      roost_vos:
        type: dict
        description: 'The VOs that the site supports, as NAME: {software_dir: PATH, ...}. See
          docs/grid-jobs.md.'
      roost_runtime_environments:
        type: dict
        description: 'Software that grid jobs can ask for, as NAME: {variables: {...}, script:
          TEXT}. See docs/grid-jobs.md.'
      roost_waive_isolation:
        type: list
        description: 'Mechanisms to run without: memory, cpu, pinning, processes, pid_namespace,
          private_tmp, disk, devices.'
      roost_checkpoint_interval:
        type: raw
        description: 'The running time between a job''s periodic checkpoints. Default: `3h`.'
      roost_install_criu:
        type: bool
        description: 'Install the system''s CRIU, for the standard universe. See docs/checkpoints.md.
          Default: `false`.'
      roost_criu:
        type: str
        description: 'The CRIU that the standard universe uses. Default: the system''s, if there
          is one.'
