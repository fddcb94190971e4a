---
# A grid site. Only the compute element faces the internet.
roost_head:
  hosts:
    head.grid.example.org:
roost_ce:
  hosts:
    ce.grid.example.org:
roost_workers:
  hosts:
    wn[001:040].grid.example.org:
