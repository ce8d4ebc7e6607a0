"""A fleet's folder: fleet.toml and the key."""

from pathlib import Path

FLEET_FILE = Path("fleet.toml")
