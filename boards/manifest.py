"""Freezes motewise into a MicroPython image, where its code runs from flash.

Run `make firmware`, and add `include("path/to/motewise/boards/manifest.py")` to your board's
manifest.
"""

# MicroPython's build runs this file from its own folder, and gives it `package`.
package("motewise", base_path="../build/firmware/source", opt=3)  # noqa: F821
