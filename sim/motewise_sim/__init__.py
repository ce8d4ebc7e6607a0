"""Run motewise's core on a computer: `simulate`, `replay`, `Birch` and `pens`."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command line starts without NumPy.
_HOMES = {
    "simulate": "simulation",
    "replay": "replaying",
    "Birch": "birch",
    "pens": "peers",
    "Boxes": "plugins",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
