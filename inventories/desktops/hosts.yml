---
# Each desktop submits for its own users, and lends part of itself. Those that are off miss a run, and stop nothing.
roost_head:
  hosts:
    batch.example.org:
      roost_operators: [admin1]
      # A desktop that is switched off gives up its jobs soon.
      roost_lease: 5m
desktops:
  hosts:
    pc1.example.org: {roost_submit_users: [ann]}
    pc2.example.org: {roost_submit_users: [bob]}
    pc3.example.org: {roost_submit_users: [cai, dana]}
  vars:
    # No folder is shared, so the jobs' files are transferred.
    roost_reserved_cpus: 2
    roost_reserved_memory: 8GB
roost_submit:
  children:
    desktops:
roost_workers:
  children:
    desktops:
