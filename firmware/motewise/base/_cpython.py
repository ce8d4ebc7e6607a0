"""CPython's stand-ins for viper. Files named _cpython*.py never go onto a board."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from motewise.base import _cpython_plain
from motewise.base._cpython_kernels import Kernel
from motewise.base._cpython_kernels import unrolled as unrolled
from motewise.base._cpython_plain import word_pointer as word_pointer
from motewise.base._cpython_shelf import Shelf

T = TypeVar("T")

_IS_PLAIN = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"


def const(value: T) -> T:
    return value


class micropython:
    @staticmethod
    def viper(kernel: Callable[..., T]) -> Callable[..., T]:
        return kernel if _IS_PLAIN else Kernel(kernel)


routine = micropython.viper
shelf: Callable[[list[Any]], list[Any]] = Shelf


if TYPE_CHECKING:

    class ptr32:
        def __init__(self, buffer: Any) -> None: ...
        def __getitem__(self, index: int) -> int: ...
        def __setitem__(self, index: int, value: int) -> None: ...

else:
    ptr32 = _cpython_plain.pointer


ptr8 = ptr16 = ptr32
