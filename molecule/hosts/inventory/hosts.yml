---
roost_head:
  hosts:
    roost-head:
roost_ce:
  hosts:
    roost-ce:
roost_workers:
  hosts:
    roost-w1: {ansible_python_interpreter: /usr/bin/python3.9}
    roost-w2:

# roost-w3 and roost-w4 are in no site until a test makes one of each.
with_firewalld:
  hosts:
    roost-head:
    roost-w[2:3]:
with_ufw:
  hosts:
    roost-ce:
    roost-w1:
    roost-w4:
