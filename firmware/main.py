"""Boots a mote from its config."""
