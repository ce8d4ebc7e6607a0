"""A fleet's folder: fleet.toml and the key."""
