---
__roost_no_cluster: /etc/postgresql-common/createcluster.d/roost.conf
__roost_database_files: [/etc/roost/postgresql.conf, /etc/roost/pg_hba.conf, /etc/roost/pg_ident.conf]
__roost_database_credentials:
  [/etc/roost/pki/database.key, /etc/roost/pki/database.crt, /etc/roost/pki/database.crl, /etc/roost/pki/ca.crt]
__roost_logins: "{{ __roost_site.heads | map('extract', __roost_site.nodes, 'database_login') }}"
