---
__roost_config: /etc/roost/{{ __roost_daemon }}.yml
__roost_rendered_unit: "{{ lookup('ansible.builtin.template', 'roost-' ~ __roost_daemon ~ '.service.j2') }}"
# The second changes when the release is installed again, as for another Python.
__roost_program: ["/etc/systemd/system/roost-{{ __roost_daemon }}.service", /opt/roost/current/installed]
__roost_also_read:
  head: [/etc/roost/pki/revoked]
  agent: "{{ __roost_node.sites.values() | map(attribute='files') | flatten }}"
  worker: [/etc/roost/secrets]
__roost_read: "{{ [__roost_config] + __roost_also_read.get(__roost_daemon, []) }}"
# The head rereads its settings when told to. The others restart.
__roost_reloads: "{{ __roost_daemon == 'head' }}"
# The CE and the portal face outsiders, so each has a key of its own that speaks for no node.
__roost_key: "{{ __roost_daemon if __roost_daemon in ['ce', 'portal'] else 'node' }}"
__roost_keys: >-
  {{ __roost_credentials.values() | list
     + ([__roost_node.database.password_file] if __roost_reloads and __roost_node.database.password_file is defined else []) }}
__roost_credentials:
  key: /etc/roost/pki/{{ __roost_key }}.key
  certificate: /etc/roost/pki/{{ __roost_key }}.crt
  ca: /etc/roost/pki/ca.crt
