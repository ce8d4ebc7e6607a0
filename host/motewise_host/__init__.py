"""The `motewise` command."""
