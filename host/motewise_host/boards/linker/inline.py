"""Puts a function's body in the place of its calls, where that leaves less in the heap.

Apart from its code, a function takes some 45 bytes. So one that is called in a single place goes
there, and so does a short expression wherever it is called.
"""

import ast
import copy
from collections.abc import Iterator
from typing import Any

from motewise_host.boards.linker.program import (
    Definition,
    is_late_import,
    is_viper,
    rewrite,
    variables,
)

_FUNCTION_NODES = 24  # of syntax tree; they take about as much heap as a function does by itself
_ONE_BYTE_LOCALS = 16
_YIELDS = (ast.Yield, ast.YieldFrom)
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.comprehension)

_Site = tuple[Definition, ast.FunctionDef, ast.Call]


def inline(definitions: dict[str, Definition], roots: list[str]) -> dict[str, Definition]:
    remaining = dict(definitions)
    names = {symbol: _names(each.statement) for symbol, each in definitions.items()}
    for symbol, definition in definitions.items():
        function: Any = definition.statement
        if symbol in roots or not _stays(definition) or not _is_plain(function):
            continue
        users = [each for user, each in remaining.items() if symbol in names[user]]
        sites = [site for user in users for site in _sites(user, function)]
        if len(sites) != sum(_names(user.statement).count(symbol) for user in users):
            continue
        if definition not in users and (
            _as_expression(function, sites) or _as_statements(function, sites, roots)
        ):
            del remaining[symbol]
            names |= {user.symbol: _names(user.statement) for user in users}
    return remaining


def _stays(definition: Definition) -> bool:
    return not (definition.overlay or definition.boot_only)


def _names(node: ast.AST) -> list[str]:
    return [*variables(node), *(each.name for each in ast.walk(node) if type(each) is ast.alias)]


def _has(tree: ast.AST, *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in ast.walk(tree) if node is not tree)


def _is_plain(function: ast.stmt) -> bool:
    return (
        isinstance(function, ast.FunctionDef)
        and not (function.decorator_list or _has(function, *_YIELDS, *_SCOPES, ast.Import))
        and not (function.args.vararg or function.args.kwarg or function.args.kwonlyargs)
        and all(isinstance(each, ast.Constant) for each in function.args.defaults)
        and not any(map(is_late_import, ast.walk(function)))
    )


def _sites(user: Definition, function: ast.FunctionDef) -> Iterator[_Site]:
    """The calls that can be replaced."""
    most = len(function.args.args)
    counts = range(most - len(function.args.defaults), most + 1)
    if _has(user.statement, ast.Nonlocal):  # a call could change a variable
        return
    for caller in ast.walk(user.statement):
        if not isinstance(caller, ast.FunctionDef) or is_viper(caller):
            continue
        for node in ast.walk(caller) if not _has(caller, ast.FunctionDef) else ():
            match node:
                case ast.Call(ast.Name(function.name), given, []) if len(given) in counts:
                    if not _has(node, ast.Starred, ast.NamedExpr):
                        yield user, caller, node


def _arguments(function: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr]:
    parameters = [each.arg for each in function.args.args]
    given = dict(zip(parameters, call.args, strict=False))
    defaults = dict(zip(parameters[::-1], function.args.defaults[::-1], strict=False))
    return {name: given.get(name) or defaults[name] for name in parameters}


def _is_settled(node: ast.AST) -> bool:
    """Whether it has the same value before and after any call."""
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and "@" in node.id)


def _first(node: ast.AST | None) -> Iterator[ast.AST]:
    """Its parts that always begin before anything else happens, from the outermost in."""
    operands: list[Any] = []
    match node:
        case ast.Expr(first) | ast.Return(first) | ast.Assign(value=first) | ast.For(iter=first):
            operands = [first]
        case ast.If(first) | ast.IfExp(first) | ast.BoolOp(values=[first, *_]):
            operands = [first]
        case ast.UnaryOp(operand=first) | ast.Attribute(first):
            operands = [first]
        case ast.BinOp(a, _, b) | ast.Compare(a, _, [b, *_]) | ast.Subscript(a, b):
            operands = [a, b]
        case ast.Call(ast.Name(), arguments):
            operands = arguments
        case ast.Call(first):
            operands = [first]
    for operand in filter(None, operands):
        yield operand
        if not _is_settled(operand):
            yield from _first(operand)
            return


def _substituted(node: Any, values: dict[str, ast.expr]) -> Any:
    return rewrite(node, lambda n: copy.deepcopy(values.get(n.id, n)) if type(n) is ast.Name else n)


def _replace(caller: ast.AST, old: ast.AST, new: Any) -> None:
    rewrite(caller, lambda node: new if node is old else node)


def _size(node: ast.AST) -> int:
    return sum(isinstance(each, ast.expr) for each in ast.walk(node))


def _as_expression(function: ast.FunctionDef, sites: list[_Site]) -> bool:
    """For a body that is one expression."""
    match function.body:
        case [ast.Return(ast.expr() as value) | ast.Expr(value) as body]:
            uses = list(variables(value))
        case _:
            return False
    firsts = [node.id for node in _first(body) if isinstance(node, ast.Name)]
    for _, caller, call in sites:
        arguments = _arguments(function, call)
        unsettled = [name for name, each in arguments.items() if not _is_settled(each)]
        if unsettled[1:] or any(name not in firsts or uses.count(name) > 1 for name in unsettled):
            return False
        if isinstance(body, ast.Expr) and not _is_ignored(call, caller):
            return False
    growth = _size(value) - len(function.args.args) - 2
    copies = sum(_stays(user) for user, *_ in sites)
    if growth * (copies - 1) > _FUNCTION_NODES or _has(function, ast.NamedExpr):
        return False
    for _, caller, call in reversed(sites):  # one may be an argument of an earlier one
        _replace(caller, call, _substituted(copy.deepcopy(value), _arguments(function, call)))
    return True


def _is_ignored(call: ast.Call, caller: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Expr) and node.value is call for node in ast.walk(caller))


def _as_statements(function: ast.FunctionDef, sites: list[_Site], roots: list[str]) -> bool:
    """Not into a caller that lives long, since the function's variables would live as long."""
    if len(sites) != 1:
        return False
    ((user, caller, call),) = sites
    statements = [node for node in ast.walk(caller) if isinstance(node, ast.stmt)]
    statement: Any = next((each for each in statements if call in _first(each)), None)
    if not statement or user.symbol in roots or _has(caller, *_YIELDS):
        return False
    is_tail = isinstance(statement, ast.Return) and statement.value is call
    loops = [node for node in ast.walk(function) if isinstance(node, (ast.For, ast.While))]
    if not is_tail and any(type(node) is ast.Return for loop in loops for node in ast.walk(loop)):
        return False
    arguments, assigned = _arguments(function, call), _assigned(function)
    same = {name: a for name, a in arguments.items() if _is_settled(a) and name not in assigned}
    own = assigned | arguments.keys() - same.keys()
    if len(own | _assigned(caller)) + len(caller.args.args) >= _ONE_BYTE_LOCALS:
        return False

    # In the source that is written, a variable is known by what stands before its @.
    names = {name: name.replace("@", "_") + "@" for name in own}
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.ExceptHandler) and node.name:
            node.name = names[node.name]
    start = [_assign(names[n], value, statement) for n, value in arguments.items() if n in own]
    body = _substituted(function, same).body
    if not body or not isinstance(body[-1], (ast.Return, ast.Raise)):
        body.append(_at(statement, ast.Return()))
    if is_tail:
        _replace(caller, statement, start + body)
    elif _is_ignored(call, caller):
        _replace(caller, statement, start + _without_returns(body, None))
    else:
        result = f"result_{len(statements)}@"
        _replace(caller, statement, [*start, *_without_returns(body, result), statement])
        _replace(statement, call, ast.Name(result, ast.Load()))
    return True


def _assigned(function: ast.FunctionDef) -> set[str]:
    names = set()
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.ExceptHandler(name=str(name)):
                names.add(name)
    return {name for name in names if "@" in name}


def _at(place: Any, statement: Any) -> Any:
    statement.origin = place.origin
    return statement


def _assign(name: str, value: ast.expr, place: ast.stmt) -> Any:
    return _at(place, ast.Assign([ast.Name(name, ast.Store())], value))


def _without_returns(body: list[ast.stmt], result: str | None) -> list[ast.stmt]:
    """Each sets the `result` instead, and breaks out of a loop that runs once."""

    def leave(node: ast.AST) -> Any:
        if not isinstance(node, ast.Return):
            return node
        value, out = node.value or ast.Constant(None), _at(node, ast.Break())
        breaks.append(out)
        if result:
            return [_assign(result, value, node), out]
        return [out] if _is_settled(value) else [_at(node, ast.Expr(value)), out]

    breaks: list[ast.stmt] = []
    loop = rewrite(_at(body[0], ast.While(ast.Constant(True), body, [])), leave)
    return loop.body[:-1] if breaks == loop.body[-1:] else [loop]
