# Written by `make reference`.
---
argument_specs:
  main:
    short_description: Compute elements
    options:
      roost_min_uid:
        type: int
        description: 'Accounts below this uid are system accounts and run no jobs. Default:
          `1000`.'
      roost_ce_host_certificate:
        type: str
        description: 'The CE''s grid host certificate, a PEM file on its host. Default: one
          from the site''s CA.'
      roost_ce_host_key:
        type: str
        description: Its key, which may be readable by root alone.
      roost_ce_trusted_cas:
        type: list
        description: PEM files or hashed folders, on the CE's host, of the CAs whose users it
          accepts, and of their revocation lists.
      roost_ce_require_crls:
        type: str
        description: 'When a certificate is refused because its CA''s revocation list is missing:
          if it names a distribution point (announced), always or never. Default: `announced`.'
      roost_ce_crl_grace:
        type: raw
        description: 'How long a revocation list is still used after its next update was due.
          Default: `0s`.'
      roost_ce_vomsdir:
        type: str
        description: A folder on the CE's host whose files VO/HOST.lsc name the trusted VOMS
          servers.
      roost_ce_voms_servers:
        type: dict
        description: 'More trusted VOMS servers, as VO: [{subject: DN, issuer: DN}]. See docs/grid-identity.md.'
      roost_ce_token_issuers:
        type: list
        description: 'Whose bearer tokens the CE accepts, each {issuer: URL} with optional vo,
          jwks, ca and any_audience. See docs/grid-identity.md.'
      roost_ce_audiences:
        type: list
        description: 'The audiences of tokens for this CE. Default: its names and their URLs.'
      roost_ce_port:
        type: int
        description: 'The compute element''s HTTPS port. Default: `443`.'
      roost_ce_rules:
        type: list
        description: 'Ordered rules that give a grid user a pool and a group, as {fqan: REGEX,
          pool: NAME, group: NAME}. Anyone without one is refused. See docs/grid-mapping.md.'
      roost_ce_bans:
        type: list
        description: 'Who is shut out, each as {subject: DN} or by issuer, vo, fqan or ca, with
          an optional reason. See docs/grid-mapping.md.'
      roost_ce_lease_idle:
        type: raw
        description: 'How long a pool account is without jobs before it may be wiped and given
          to another. Default: `10d`.'
      roost_pool_accounts:
        type: dict
        description: 'Pools of accounts for grid users, as NAME: {count: N, first_uid: UID}.
          Without first_uid they must exist. See docs/grid-mapping.md.'
      roost_vos:
        type: dict
        description: 'The VOs that the site supports, as NAME: {software_dir: PATH, ...}. See
          docs/grid-jobs.md.'
      roost_grid_site:
        type: str
        description: The site's name on the grid, as registered in GOCDB. The BDII and APEL
          need it.
      roost_ce_bdii:
        type: bool
        description: 'Run a resource BDII on the CE''s host, on port 2170. See docs/grid-publishing.md.
          Default: `false`.'
      roost_apel:
        type: dict
        description: 'Write accounting records for APEL''s sender, as {send: jobs} or {send:
          summaries, folder: PATH, ...}. See docs/grid-publishing.md.'
      roost_ce_tags:
        type: list
        description: Software tags that the site publishes besides its runtime environments,
          such as MPICH.
      roost_ce_max_upload:
        type: raw
        description: 'How much a client may upload for one job. Default: `10GB`.'
      roost_ce_max_sessions:
        type: raw
        description: 'How much all session folders may hold before jobs and uploads are refused.
          Default: the disk.'
      roost_ce_upload_wait:
        type: raw
        description: 'How long a grid job waits for its inputs to be uploaded before it fails.
          Default: `2h`.'
      roost_ce_keep_sessions:
        type: raw
        description: 'How long a grid job and its files are kept after it ends, unless it is
          cleaned. Default: `7d`.'
      roost_ce_max_jobs:
        type: int
        description: 'Jobs that one grid identity may have, counting those not yet cleaned.
          Default: `50000`.'
      roost_max_request_rate:
        type: int
        description: 'Requests a minute that one user may make of a submit host, the CE or the
          portal. Default: `600000`.'
