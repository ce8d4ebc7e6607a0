"""Freezes motewise into a MicroPython image, where its code runs from flash.

Run `make firmware`, and add `include("path/to/motewise/boards/manifest.py")` to your board's
manifest.
"""

# MicroPython's build runs this file from its own folder, and gives it `freeze`.
freeze("../build/firmware/source", opt=2)  # noqa: F821
