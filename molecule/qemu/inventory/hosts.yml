---
roost_head: &machine
  hosts:
    roost-vm:
roost_ce: *machine
roost_submit: *machine
roost_workers: *machine
