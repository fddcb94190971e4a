---
# The packages stay: others may have come to need them.
- name: Close the ports that Roost opened
  roost.cluster.firewall:
  when: __roost_state.opened_ports and __roost_node.open_firewall
