---
# A whole site on one machine.
roost_head:
  hosts:
    batch.example.org:
roost_workers:
  hosts:
    batch.example.org:
      # Kept for those who log in.
      roost_reserved_cpus: 2
      roost_reserved_memory: 4GB
all:
  vars:
    roost_operators: [admin1]
    roost_shared_paths: [/home]
