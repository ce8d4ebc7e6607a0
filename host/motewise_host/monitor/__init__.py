"""Listens to a fleet, logs what it says, and raises its incidents."""
