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
  test_sequence: [destroy, create, converge, verify, destroy]
verifier:
  name: testinfra
  directory: ../tests
  options:
    v: true
    # Emulation takes half a minute a test, and the containers run the others. `make test-qemu-all` leaves out none.
    k: >-
      ${ROOST_QEMU_TESTS:-debian_13 or enough_swap or (limit_holds and not walltime) or
      (file_remains and cancel) or (survives_the_worker and restart)}
  additional_files_or_dirs:
    - ../qemu/test_*.py
