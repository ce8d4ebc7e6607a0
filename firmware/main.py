"""Boots a mote from its config."""

from motewise.device.supervisor import run

run()
