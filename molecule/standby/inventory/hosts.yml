---
# The tests add roost-db and roost-head2.
roost_head:
  hosts:
    roost-head:
roost_ce:
  hosts:
    roost-ce:
roost_submit:
  hosts:
    roost-ce:
roost_workers:
  hosts:
    roost-w1:
