"""The event loop. Like the core it keeps to MicroPython's subset, so a run is the same on both."""
