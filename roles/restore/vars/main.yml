---
__roost_restorer: "{{ __roost_site.heads | select('in', ansible_play_hosts) | first }}"
__roost_has_queue: >-
  {{ __roost_state.queue or (__roost_status.rc | default(1) == 0 and (__roost_status.stdout | from_json).queue) }}
