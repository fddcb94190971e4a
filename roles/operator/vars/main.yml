---
# Where root is an operator: the head, unless roost_operator_hosts leaves it out.
__roost_operator_hosts: >-
  {{ __roost_site.members | dict2items | selectattr('value.operators', 'defined') | selectattr('value.operators')
     | map(attribute='key') }}
__roost_operator: >-
  {{ __roost_site.head if __roost_site.head in __roost_operator_hosts
     else __roost_operator_hosts | first | default(__roost_site.head) }}
__roost_operator_become: "{{ '0' not in __roost_operator_login.stdout_lines }}"
__roost_surveyed_workers: >-
  {{ groups.roost_workers | default([]) | map('extract', hostvars) | selectattr('__roost_state', 'defined')
     | map(attribute='inventory_hostname') }}
