---
# site.yml renews a certificate in good time. This renews all of them now.
- name: Check the parameters
  ansible.builtin.import_playbook: parts/untargeted.yml

- name: Roll the site out with new certificates
  ansible.builtin.import_playbook: site.yml
  vars:
    __roost_intent: renew
