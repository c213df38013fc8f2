"""The `terret` command. Each subcommand is a module with a `command`, imported only when it runs."""
