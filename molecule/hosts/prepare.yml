---
- name: Serve a directory of accounts
  hosts: roost_head
  gather_facts: false
  become: true
  tasks:
    - name: Load it and start the server  # noqa: no-changed-when
      ansible.builtin.shell:
        cmd: |
          set -e
          rm -rf /etc/ldap/slapd.d /var/lib/ldap/*
          printf 'include /etc/ldap/schema/%s.schema\n' core cosine nis >/etc/ldap/slapd.conf
          printf '%s\n' 'pidfile /run/slapd/slapd.pid' 'moduleload /usr/lib/ldap/back_mdb' 'database mdb' \
              'suffix dc=example,dc=org' 'directory /var/lib/ldap' >>/etc/ldap/slapd.conf
          runuser -u openldap -- slapadd
          systemctl start slapd
        stdin: "{{ lookup('ansible.builtin.template', 'directory.ldif.j2') }}"

- name: Deny all but SSH and the directory
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Start firewalld, with the cluster's interface outside the default zone  # noqa: no-changed-when
      ansible.builtin.shell: |
        set -e
        firewall-offline-cmd --zone=work --add-interface=eth0
        firewall-offline-cmd --zone=work --add-service=ldap
        systemctl enable firewalld nslcd
        systemctl start firewalld nslcd
      when: "'with_firewalld' in group_names"

    - name: Start ufw  # noqa: no-changed-when
      ansible.builtin.shell: |
        set -e
        ufw allow 22/tcp
        ufw --force enable
        systemctl start nslcd
      when: "'with_ufw' in group_names"
