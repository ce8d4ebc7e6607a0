"""A `ptr32` for numba that is a bare address, as viper's is, to words of any width.

Indexing an array costs a test for negative indices, which also keeps loops from being vectorised.
Loads are widened to 64 bits, so that numba compiles each kernel once.
"""

import operator
from typing import Any

from numba import types
from numba.extending import intrinsic, models, overload, register_model


class WordPointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"WordPointer({dtype})")


register_model(WordPointer)(models.PointerModel)


def word_pointer(buffer: Any) -> Any:
    return buffer


@intrinsic
def _address(_typing: Any, buffer: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return context.make_array(buffer)(context, builder, values[0]).data

    return WordPointer(buffer.dtype)(buffer), emit


@intrinsic
def _load(_typing: Any, pointer: Any, _index: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word = builder.load(builder.gep(values[0], [values[1]], inbounds=True))
        return context.cast(builder, word, pointer.dtype, types.int64)

    return types.int64(pointer, types.int64), emit


@intrinsic
def _store(_typing: Any, pointer: Any, _index: Any, _value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word = context.cast(builder, values[2], types.int64, pointer.dtype)
        builder.store(word, builder.gep(values[0], [values[1]], inbounds=True))
        return context.get_dummy_value()

    return types.none(pointer, types.int64, types.int64), emit


_NO_COUNTING = {"_nrt": False}


@overload(word_pointer, jit_options=_NO_COUNTING)
def _cast(buffer: Any) -> Any:
    def cast(buffer: Any) -> Any:
        return _address(buffer)

    return cast if buffer.is_contig else None


@overload(operator.getitem, jit_options=_NO_COUNTING)
def _get(pointer: Any, index: Any) -> Any:
    def get(pointer: Any, index: Any) -> Any:
        return _load(pointer, index)

    return get if isinstance(pointer, WordPointer) else None


@overload(operator.setitem, jit_options=_NO_COUNTING)
def _set(pointer: Any, index: Any, value: Any) -> Any:
    def put(pointer: Any, index: Any, value: Any) -> None:
        _store(pointer, index, value)

    return put if isinstance(pointer, WordPointer) else None
