---
lab_name: qemu
lab_options: --machine
roost_max_processes: 100
