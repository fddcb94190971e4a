---
lab_name: hosts
lab_options: --guarded --workers 4
roost_operators: [dirk]
roost_pool_accounts:
  # In the directory, with uids that follow no rule.
  grid: {count: 2}
  # In the directory too, but with another group.
  known: {count: 1, first_uid: 31000}
  made: {count: 1, first_uid: 32000}
