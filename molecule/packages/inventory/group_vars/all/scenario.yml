---
lab_name: packages
lab_options: --packaging
