"""Writes a unit's source, and where each of its lines comes from."""

import ast

from motewise_host.boards.linker.program import Origin


def write(unit: ast.Module) -> tuple[str, list[Origin | None]]:
    for node in ast.walk(unit):
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
    text = ast.unparse(ast.fix_missing_locations(unit)) + "\n"
    origins: list[Origin | None] = [None] * text.count("\n")
    for ours, written in zip(_statements(unit), _statements(ast.parse(text)), strict=True):
        origins[written.lineno - 1] = getattr(ours, "origin", None)
    return text, origins


def _statements(unit: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(unit) if isinstance(node, ast.stmt)]
