---
namespace: roost
name: cluster
version: 0.4.0
readme: README.md
description: Turns bare Linux hosts into a batch site, from one inventory
authors:
  - The Roost developers
tags: [infrastructure, linux]
# ansible-galaxy packs whatever is not listed here, git-ignored or not.
build_ignore:
  - .*
  - "*/.*"
  - "*.key"
  - "*.pem"
  - "*.tar.gz"
  - "*_key"
  - Makefile
  - ansible.cfg
  - benchmarks
  - build
  - dist
  - examples
  - inventories
  - lab
  - molecule
  - playbooks/collections
  - requirements/*.in
  - requirements/dev.txt
  - requirements/bench.txt
  - requirements/fuzz.txt
  - tests
  - venv
