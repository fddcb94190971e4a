---
__roost_python: "{{ __roost_node.python_package or ('python3.11' if __roost_state.debian else 'python3.12') }}"
__roost_lacks_python: "{{ not __roost_state.python or (__roost_state.prerelease and __roost_node.python_package is not none) }}"
__roost_lacks_mkfs: "{{ 'worker' in __roost_node.daemons and 'mkfs.ext4' not in __roost_state.programs }}"
__roost_lacking: "{{ ([__roost_python] if __roost_lacks_python else []) + (['e2fsprogs'] if __roost_lacks_mkfs else []) }}"
