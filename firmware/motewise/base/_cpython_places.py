"""A Shelf for numba: the address of a table, with each array's address and length."""

import operator
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import NativeValue, lower_builtin, models, register_model, typeof_impl, unbox
from numba.np.arrayobj import populate_array

from motewise.base._cpython_shelf import Shelf

_WORDS = types.PyArray(types.int32, 1, "C")  # as an array("i") from Python is


class Places(types.Type):
    dtype = types.int64


PLACES = Places("Places")
register_model(Places)(models.PointerModel)


@typeof_impl.register(Shelf)
def _type(_shelf: Any, _context: Any) -> Any:
    return PLACES


@unbox(Places)
def _unbox(kind: Any, shelf: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(shelf, "address")
    table = c.builder.bitcast(c.pyapi.long_as_voidptr(address), c.context.get_value_type(kind))
    c.pyapi.decref(address)
    return NativeValue(table)


@infer_global(operator.getitem)
class _Index(AbstractTemplate):
    def generic(self, kinds: Any, _named: Any) -> Any:
        return _WORDS(PLACES, types.int64) if kinds[0] == PLACES else None


@lower_builtin(operator.getitem, Places, types.int64)
def _index(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    table, index = values
    one, size = context.get_constant(types.int64, 1), context.get_constant(types.intp, 4)
    place = builder.gep(table, [builder.shl(index, one)])
    words = context.make_array(_WORDS)(context, builder)
    data = builder.inttoptr(builder.load(place), words.data.type)
    populate_array(words, data, [builder.load(builder.gep(place, [one]))], [size], size, None)
    return words._getvalue()
