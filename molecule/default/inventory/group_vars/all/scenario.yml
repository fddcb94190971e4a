---
lab_name: test
roost_max_processes: 100
