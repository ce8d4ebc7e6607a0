import ast

from motewise_sim import unix_port
from motewise_sim.porting import port

SOURCE = """\
from __future__ import annotations

from typing import TYPE_CHECKING, Any

from motewise.base.grid import (
    GRID_TOP,
    MISSING as ABSENT,
    Grid,
)
from motewise.base.kernel import const, micropython, ptr32

if TYPE_CHECKING:
    from nowhere import Nothing

_LAST = const(ABSENT - GRID_TOP)


@micropython.viper
def last(words: object) -> int:
    return ptr32(words)[_LAST] + GRID_TOP


def unused(grid: Grid, anything: list[Any]) -> Nothing: ...
"""


def test_a_kernel_can_index_by_imported_constants():
    call = "from array import array\nprint(last(array('i', [5, 7])))"
    assert unix_port.run(port(SOURCE) + call) == f"{7 + 16383}\n"


def test_lines_keep_their_numbers_and_only_annotations_import_nothing():
    def lines(source):
        return {n.name: n.lineno for n in ast.parse(source).body if isinstance(n, ast.FunctionDef)}

    assert lines(port(SOURCE)) == lines(SOURCE)
    assert "motewise.base.grid" not in port(SOURCE) and "typing" not in port(SOURCE)
