"""The names that let one kernel source compile under viper on boards and numba on CPython.

A kernel is a function under `@micropython.viper` that works on integers and flat arrays:

- Viper wraps at 32 bits on a board and not on a 64-bit host, so each kernel states its bounds.
- A 64-bit port's `ptr32` does not extend signs. Store values from 0 up, or load one that lies
  within 2**29 of zero as `((word + 0x20000000) & 0x3FFFFFFF) - 0x20000000`.
- A kernel calls another through Python objects: pass arrays as `object` and cast them with
  `ptr32()`, wrap the result in `int()`, and keep both below 2**30, from where ints allocate.
- CPython interprets a kernel until it is compiled, and then nothing wraps: no result may need to.
- Arguments are positional, with no defaults. There are no closures and no array expressions.
- A `const` may be imported, by name or by `*`: the build defines it again where it is used.

A `@routine` is integer code that runs too seldom to deserve viper's bulk. It stays bytecode on a
board, where it indexes arrays directly, and numba compiles it so that kernels can call it.
A routine can also index a list of arrays of 32-bit words, if `shelf` has made the list.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.implementation.name != "micropython":
    from motewise.base._cpython import (
        const,
        micropython,
        ptr8,
        ptr16,
        ptr32,
        routine,
        shelf,
        unrolled,
        word_pointer,
    )
else:
    import micropython
    from micropython import const

    ptr8 = ptr16 = ptr32 = word_pointer = None  # viper knows them by name

    def routine(function: object) -> object:
        return function

    unrolled = routine

    def shelf(arrays: object) -> object:
        return arrays


__all__ = (
    "const",
    "micropython",
    "ptr8",
    "ptr16",
    "ptr32",
    "routine",
    "shelf",
    "unrolled",
    "word_pointer",
)
