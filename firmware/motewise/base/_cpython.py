"""CPython's stand-ins for viper. Files named _cpython*.py never go onto a board."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numba
from numba.extending import register_jitable

from motewise.base._cpython_kernels import Kernel
from motewise.base._cpython_kernels import unrolled as unrolled
from motewise.base._cpython_words import word_pointer as word_pointer

T = TypeVar("T")


def const(value: T) -> T:
    return value


class micropython:
    @staticmethod
    def viper(kernel: Callable[..., T]) -> Callable[..., T]:
        return kernel if numba.config.DISABLE_JIT else Kernel(kernel).cached()


routine = micropython.viper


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
