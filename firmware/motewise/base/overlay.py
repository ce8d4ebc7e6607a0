"""Code that seldom runs stays in flash, and is in the heap only while it is at work.

The linker makes an *overlay* of a module's `@seldom` functions and all that only they use, and
turns each call of one into `fetch(overlay).function(...)`. Unlinked, nothing here has any effect.

An overlay has no state and no machine code, and the collector frees it once nothing runs in it.
So a generator from one carries on safely after another has taken its place.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import TypeVar

    Function = TypeVar("Function")

_name: str | None = None
_module: Any = None


def seldom(function: Function) -> Function:
    """Call it only where a checkpoint would be sound, as there may be no room to load it."""
    return function


def fetch(name: str) -> Any:
    global _name, _module
    if name != _name or not _module:
        _name = name
        _module = None
        path = "_." + name  # as the linker calls its package
        package = __import__(path)
        setattr(package, name, None)  # or the slot that is deleted would still point to it
        delattr(package, name)
        _module = sys.modules.pop(path)
    return _module


def give_back() -> None:
    global _name, _module
    _name = _module = None


def has_failed() -> bool:
    """Whether an overlay could not be loaded, so that its function has not begun."""
    return bool(_name and not _module)
