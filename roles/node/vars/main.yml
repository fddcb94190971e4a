---
# The daemons that do not run as root.
__roost_accounts: {head: roost, ce: roost-ce}
