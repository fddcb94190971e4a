"""The personal pool: every daemon in one folder, under a small supervisor, without Ansible."""
