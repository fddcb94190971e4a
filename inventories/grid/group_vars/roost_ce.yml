---
roost_ce_trusted_cas: [/etc/grid-security/certificates]
roost_ce_rules:
  - {subject: "/DC=ch/DC=cern/.*/CN=Robot: ATLAS .*", pool: atlasprd}
  - {subject: /DC=ch/DC=cern/.*, pool: atlas}
  - {subject: /O=GRID-FR/C=FR/O=CEA/.*, pool: irfu}
roost_pool_accounts:
  atlasprd: {count: 10, first_uid: 21000}
  atlas: {count: 200, first_uid: 22000}
  # These exist in the site's LDAP already.
  irfu: {count: 50}
