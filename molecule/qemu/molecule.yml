---
prerun: false
ansible:
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/ansible.cfg
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
  playbooks:
    create: ../create.yml
    converge: ../../playbooks/site.yml
    destroy: ../destroy.yml
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
verifier:
  name: testinfra
  directory: ../tests
  options:
    v: true
    # It writes a gigabyte, which takes over a minute under emulation.
    k: not requests_nothing
  additional_files_or_dirs:
    - ../qemu/test_*.py
