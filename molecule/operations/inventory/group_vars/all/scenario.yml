---
lab_name: operations
# The third is not in the inventory until a test adds it.
lab_options: --workers 3
roost_backup_dir: /var/lib/roost-lab/operations/backups
