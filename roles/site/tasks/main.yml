---
- name: Check the inventory and build Roost
  roost.cluster.plan:
    survey_follows: "{{ __roost_survey_follows | default(false) }}"
  run_once: true  # noqa: run-once[task]
  register: __roost_site
