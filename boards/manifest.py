"""Freezes motewise into a MicroPython image, where its code takes no heap.

Add `include("path/to/motewise/boards/manifest.py")` to your board's manifest.
"""

from pathlib import Path

# MicroPython's build runs this file from its own folder, and gives it `package`.
root = Path("../firmware/motewise")
files = [str(file.relative_to(root)) for file in sorted(root.rglob("*.py"))]
package(  # noqa: F821
    "motewise",
    files=[file for file in files if not file.startswith("_cpython")],
    base_path="../firmware",
    opt=3,
)
