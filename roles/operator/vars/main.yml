---
# Where root is an operator: the heads, unless roost_operator_hosts leaves them out.
__roost_operator_hosts: >-
  {{ __roost_site.members | dict2items | selectattr('value.operators', 'defined') | selectattr('value.operators')
     | map(attribute='key') }}
__roost_operator_choices: >-
  {{ __roost_site.heads | select('in', __roost_operator_hosts) | reject('in', __roost_leaving | default([]))
     or __roost_operator_hosts[:1] or __roost_site.heads }}
__roost_operator_login: "{{ __roost_operator_logins.results | reject('unreachable') | first }}"
__roost_operator: "{{ __roost_operator_login.item }}"
__roost_operator_become: "{{ '0' not in __roost_operator_login.stdout_lines }}"
__roost_surveyed_workers: >-
  {{ groups.roost_workers | default([]) | map('extract', hostvars) | selectattr('__roost_state', 'defined')
     | map(attribute='inventory_hostname') }}
