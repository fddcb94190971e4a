---
- name: List the revoked certificates
  roost.cluster.revoke:
    serials: "{{ __roost_authority.revoked }}"
  when: __roost_authority.revoked | length > 0
