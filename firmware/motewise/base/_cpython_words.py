"""Viper's pointers, for numba. A `word_pointer` is a bare address, to words of any width.

Indexing an array costs a test for negative indices, which also keeps loops from being vectorised.
Loads are widened to 64 bits, so that numba compiles each kernel once.
"""

import operator
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable

from motewise.base._cpython_plain import pointer, word_pointer


class WordPointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"WordPointer({dtype})")


register_model(WordPointer)(models.PointerModel)


@type_callable(pointer)
def _type_pointer(_context: Any) -> Any:
    return lambda buffer: buffer


@lower_builtin(pointer, types.Any)
def _same(_context: Any, _builder: Any, _signature: Any, values: Any) -> Any:
    return values[0]


@type_callable(word_pointer)
def _type_word_pointer(_context: Any) -> Any:
    return lambda buffer: WordPointer(buffer.dtype) if buffer.is_contig else None


@lower_builtin(word_pointer, types.Buffer)
def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, values[0]).data


@infer_global(operator.getitem)
class _Load(AbstractTemplate):
    def generic(self, kinds: Any, _named: Any) -> Any:
        return types.int64(kinds[0], types.int64) if isinstance(kinds[0], WordPointer) else None


@lower_builtin(operator.getitem, WordPointer, types.int64)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    word = builder.load(builder.gep(values[0], [values[1]], inbounds=True))
    return context.cast(builder, word, signature.args[0].dtype, types.int64)


@infer_global(operator.setitem)
class _Store(AbstractTemplate):
    def generic(self, kinds: Any, _named: Any) -> Any:
        if isinstance(kinds[0], WordPointer):
            return types.none(kinds[0], types.int64, types.int64)
        return None


@lower_builtin(operator.setitem, WordPointer, types.int64, types.int64)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    word = context.cast(builder, values[2], types.int64, signature.args[0].dtype)
    builder.store(word, builder.gep(values[0], [values[1]], inbounds=True))
    return context.get_dummy_value()
