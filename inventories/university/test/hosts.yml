---
# A site of its own, with its own head and CA. Try a change or a release here first.
roost_head:
  hosts:
    head.test.example.org:
      roost_licences: {matlab: 1}
roost_workers:
  hosts:
    wn01.test.example.org:
      roost_properties: {owner_group: physics}
    wn02.test.example.org:
