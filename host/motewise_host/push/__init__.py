"""`motewise push`: changes a fleet through one cable. docs/internals/updates.md has the design."""
