"""Puts MicroPython, the firmware and a mote's config on boards."""
