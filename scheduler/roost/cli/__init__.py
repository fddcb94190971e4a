"""The `roost` command. Each subcommand imports only what its own work needs."""
