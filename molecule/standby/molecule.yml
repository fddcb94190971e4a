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
  directory: .
  options:
    v: true
