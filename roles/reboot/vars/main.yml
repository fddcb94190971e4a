---
# The first lasts until the worker is back in service, and the second until it has rebooted.
__roost_unfinished: /var/lib/roost/rollout/rebooting
__roost_due: /run/roost-reboot-due
__roost_reason: rolling reboot
__roost_only_own: true
