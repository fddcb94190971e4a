#!/bin/sh
# Runs inside a new Debian root that has firewalls and LDAP. A scenario starts those that it wants.
set -eu

for unit in firewalld slapd nslcd; do
    systemctl disable "$unit" || true
done
sed -i -E 's/^(passwd|group):.*/& ldap/' /etc/nsswitch.conf
printf 'uri ldap://roost-head\nbase dc=example,dc=org\nnss_disable_enumeration yes\n' >/etc/nslcd.conf
