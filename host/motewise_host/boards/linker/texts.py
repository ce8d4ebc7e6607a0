"""Keeps the short strings of code that is given back from being interned for ever.

MicroPython interns a string of up to ten characters as it loads it, but not a slice of a longer
one. So a unit that does not stay takes its own short strings out of one long one.
"""

import ast

from motewise_host.boards.linker.modules import INTERNED_LENGTH
from motewise_host.boards.linker.names import IN_EVERY_ROM
from motewise_host.boards.linker.program import is_constant


def slice_strings(unit: ast.Module) -> None:
    nodes = [node for node in _strings(unit) if node.value not in IN_EVERY_ROM]
    text = "".join(dict.fromkeys(str(node.value) for node in nodes))
    _Slicer(nodes, text.ljust(INTERNED_LENGTH + 1)).visit(unit)


def _strings(node: ast.AST) -> list[ast.Constant]:
    """Not those in a constant tuple or an f-string, which are compiled as a whole."""
    match node:
        case ast.Constant(str(text)) if 0 < len(text) <= INTERNED_LENGTH and text.isascii():
            return [node]
        case ast.JoinedStr() | ast.Tuple() if isinstance(node, ast.JoinedStr) or is_constant(node):
            return []
    return [each for child in ast.iter_child_nodes(node) for each in _strings(child)]


class _Slicer(ast.NodeTransformer):
    def __init__(self, nodes: list[ast.Constant], text: str) -> None:
        self._nodes = set(nodes)
        self._text = text

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if node not in self._nodes:
            return node
        start = self._text.index(word := str(node.value))
        return ast.parse(f"{self._text!r}[{start}:{start + len(word)}]", mode="eval").body
