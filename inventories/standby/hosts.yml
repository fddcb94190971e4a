---
# Two heads, and a PostgreSQL that the rollout installs. See docs/standby.md.
roost_head:
  hosts:
    head1.example.org:  # The first gives the site its name.
    head2.example.org:
  vars:
    roost_operators: [admin1]
roost_database:
  hosts:
    db1.example.org:
roost_submit:
  hosts:
    login1.example.org:
roost_workers:
  hosts:
    wn[01:32].example.org:
all:
  vars:
    roost_shared_paths: [/home]
