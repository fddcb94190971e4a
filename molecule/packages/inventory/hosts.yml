---
roost_head:
  hosts:
    roost-head:
roost_ce:
  hosts:
    roost-head:
roost_workers:
  hosts:
    roost-w1: {roost_package_manager: dnf}
    roost-w2:
  vars:
    roost_package_presets: [grid_worker]
