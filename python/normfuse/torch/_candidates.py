"""The calls in a method's source that may be a rotation, or the activation of a gate."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any


@dataclass(frozen=True)
class Candidate:
    callee: tuple[str, ...]
    """A global's name, or "" for the method's own instance, and then attributes."""
    arguments: tuple[tuple[int | str, Any], ...]
    """Each one's position or keyword, and its value if that is a constant, or else `...`."""
    product: int | None = None
    """For an activation: the number of the product that takes it, which may have two candidates."""

    def variables(self) -> list[int | str]:
        return [key for key, value in self.arguments if value is ...]

    def call(self, callee: Any, *tensors: Any) -> Any:
        """With tensors for the variables."""
        values = dict(self.arguments) | dict(zip(self.variables(), tensors, strict=True))
        return callee(
            *(value for key, value in values.items() if isinstance(key, int)),
            **{key: value for key, value in values.items() if isinstance(key, str)},
        )


@dataclass(frozen=True)
class Place:
    """A candidate's nodes."""

    call: ast.Call
    product: ast.BinOp | None = None
    is_left: bool = True
    exposed: tuple[str, ...] = ()


def search(definition: ast.FunctionDef, code: CodeType) -> Iterator[tuple[Candidate, Place]]:
    if code.co_argcount == 0 or not {"locals", "vars", "eval", "exec"}.isdisjoint(code.co_names):
        return
    kept = dict(_kept_results(definition, code))
    nodes = [node for statement in definition.body for node in ast.walk(statement)]
    for number, node in enumerate(nodes):
        if isinstance(node, ast.Call):
            found = _candidate(node, code, None)
            if found and len(found.variables()) in (3, 4):
                yield found, Place(node)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            for factor, other in (node.left, node.right), (node.right, node.left):
                is_left = factor is node.left
                call, meanwhile = kept.get(factor, (factor, [other] if is_left else []))
                if not isinstance(call, ast.Call):
                    continue
                found = _candidate(call, code, number)
                if found and found.variables() == [0] and _is_gate(call.args[0], other):
                    exposed = _exposed(meanwhile, code, factor)
                    if exposed is not None:
                        yield found, Place(call, node, is_left, exposed)


def _candidate(call: ast.Call, code: CodeType, product: int | None) -> Candidate | None:
    path: list[str] = []
    node = call.func
    while isinstance(node, ast.Attribute):
        path.insert(0, node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return None
    is_own = node.id == code.co_varnames[0]
    is_local = node.id in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    given: dict[Any, ast.expr] = dict(enumerate(call.args))
    given.update((each.arg, each.value) for each in call.keywords)
    if is_local != is_own or None in given or ast.Starred in map(type, call.args):
        return None
    arguments = tuple((key, _constant(value)) for key, value in given.items())
    return Candidate(("" if is_own else node.id, *path), arguments, product)


def _constant(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
    except (TypeError, ValueError):
        return ...
    return value if isinstance(value, int | float | str | None) else ...


def _names_in(*nodes: ast.AST) -> list[ast.Name]:
    return [each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)]


def _kept_results(
    definition: ast.FunctionDef, code: CodeType
) -> Iterator[tuple[ast.expr, tuple[ast.expr, list[ast.AST]]]]:
    """For `name = call` and then plain assignments, of which one alone reads that value.

    That reading comes with the call, and with the statements from there up to it.
    """
    for block in ast.walk(definition):
        body = getattr(block, "body", None)
        statements = body if isinstance(body, list) else []
        for start, statement in enumerate(statements):
            match statement:
                case ast.Assign([ast.Name(name)], ast.Call() as call) if name in code.co_varnames:
                    pass
                case _:
                    continue
            for end, later in enumerate(statements[start + 1 :], start + 1):
                if not isinstance(later, ast.Assign | ast.Return):
                    break
                uses = [each for each in _names_in(later) if each.id == name]
                reads = [each for each in uses if isinstance(each.ctx, ast.Load)]
                if len(reads) == 1 and _is_last_use(reads[0], later, definition, code):
                    yield reads[0], (call, statements[start + 1 : end + 1])
                if uses:
                    break


def _is_last_use(
    read: ast.Name, statement: Any, definition: ast.FunctionDef, code: CodeType
) -> bool:
    nodes = list(ast.walk(definition))
    if read.id in code.co_cellvars or any(isinstance(each, ast.Try) for each in nodes):
        return False
    if isinstance(statement, ast.Return) or read.id in map(ast.unparse, statement.targets):
        return True
    uses = [each for each in _names_in(definition) if each.id == read.id]
    # In a loop, an earlier line would find the value of the round before.
    if any(isinstance(each, ast.For | ast.While) for each in nodes):
        return len(uses) == 2
    return max(uses, key=lambda each: (each.lineno, each.col_offset)) is read


def _is_gate(gate: ast.expr, other: ast.expr) -> bool:
    """A number is no projection, and `x * sigmoid(1.702 * x)` is just an activation."""
    parts = (gate.left, gate.right) if isinstance(gate, ast.BinOp) else (gate,)
    return not isinstance(other, ast.Constant) and ast.dump(other) not in map(ast.dump, parts)


def _exposed(meanwhile: list[Any], code: CodeType, factor: ast.expr) -> tuple[str, ...] | None:
    """The variables through which that code might write to the gate. None if one may be unset."""
    nodes = [node for each in meanwhile for node in ast.walk(each)]
    if not any(
        isinstance(node, ast.Call)
        or (isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store))
        for node in nodes
    ):
        return ()
    if any(
        isinstance(node, ast.IfExp | ast.BoolOp | ast.NamedExpr | ast.Lambda | ast.comprehension)
        for node in nodes
    ):
        return None
    variables = {*code.co_varnames, *code.co_cellvars}
    found: dict[str, None] = {}
    for each in meanwhile:
        names = [name for name in _names_in(each) if name is not factor and name.id in variables]
        found |= {name.id: None for name in names if isinstance(name.ctx, ast.Load)}
        variables -= {name.id for name in names}
    return tuple(found)
