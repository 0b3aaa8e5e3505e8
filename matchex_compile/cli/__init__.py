"""The `matchex` command: one module for each subcommand."""
