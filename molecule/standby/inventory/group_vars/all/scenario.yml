---
lab_name: standby
lab_options: --standby --workers 1
roost_backup_dir: /var/lib/roost-lab/standby/backups
roost_cpus: 8
