"""The one configuration schema: inventory variables, and the file that each daemon reads."""
