---
roost_shared_paths: [/home, /slow/shared]
roost_operator_hosts: [roost-submit]
roost_lease: 10s
roost_black_hole_rest: 10s
# More than the nodes have, so that many jobs are under way when a fault strikes.
roost_cpus: 16
roost_memory: 16GB
roost_disk: 16GB
roost_grid_site: ROOST-LAB
roost_benchmark: {hepscore23: 10}
roost_apel: {interval: 5s}
