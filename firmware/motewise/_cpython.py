"""CPython's stand-ins for viper. Files named _cpython*.py never go onto a board."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import numba
from numba.core.dispatcher import Dispatcher
from numba.core.types import Integer, int64
from numba.extending import register_jitable

from motewise._cpython_words import word_pointer as word_pointer

T = TypeVar("T")


def const(value: T) -> T:
    return value


def _in_words(kernel: Any) -> Any:
    """Let other kernels pass it machine words, or numba would compile it anew for each constant."""
    if isinstance(kernel, Dispatcher):  # not under NUMBA_DISABLE_JIT
        resolve = kernel.get_call_template
        kernel.get_call_template = lambda kinds, named: resolve(
            tuple(int64 if isinstance(kind, Integer) and kind.signed else kind for kind in kinds),
            named,
        )
    return kernel


class micropython:
    @staticmethod
    def viper(kernel: Callable[..., T]) -> Callable[..., T]:
        # Kernels never allocate, so they can do without numba's reference counting.
        return _in_words(numba.njit(kernel, cache=True, error_model="numpy", _nrt=False))


routine = micropython.viper


def on_demand(module: str, name: str) -> Callable[..., int]:
    return getattr(import_module(module), name)


if TYPE_CHECKING:

    class ptr32:
        def __init__(self, buffer: Any) -> None: ...
        def __getitem__(self, index: int) -> int: ...
        def __setitem__(self, index: int, value: int) -> None: ...

else:

    @register_jitable(_nrt=False)
    def ptr32(buffer: T) -> T:
        return buffer


ptr8 = ptr16 = ptr32
