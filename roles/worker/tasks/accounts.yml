---
- name: Make the pool accounts
  roost.cluster.pool_accounts:
    pools: "{{ __roost_site.pools }}"
  when: __roost_site.pools | map(attribute='accounts') | map('list') | flatten is not subset(__roost_state.uids | list)
