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


def search(definition: ast.FunctionDef, code: CodeType) -> Iterator[tuple[Candidate, Place]]:
    if code.co_argcount == 0 or not {"locals", "vars", "eval", "exec"}.isdisjoint(code.co_names):
        return
    kept = dict(_kept_results(definition))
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
                if found and found.variables() == [0] and _may_wait(call.args[0], other, meanwhile):
                    yield found, Place(call, node, is_left)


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
    definition: ast.FunctionDef,
) -> Iterator[tuple[ast.expr, tuple[ast.expr, list[ast.AST]]]]:
    """For `name = call` and then plain assignments, of which one alone reads the name.

    That reading comes with the call, and with the statements from there up to it.
    """
    reads = [each for each in _names_in(definition) if isinstance(each.ctx, ast.Load)]
    for block in ast.walk(definition):
        body = getattr(block, "body", None)
        for start, statement in enumerate(body if isinstance(body, list) else ()):
            match statement:
                case ast.Assign([ast.Name(name)], ast.Call() as call):
                    own = [each for each in reads if each.id == name]
                case _:
                    continue
            meanwhile: list[ast.AST] = []
            for later in block.body[start + 1 :]:  # type: ignore[attr-defined]
                if (
                    len(own) != 1
                    or not isinstance(later, ast.Assign | ast.Return)
                    or not later.value
                ):
                    break
                if own[0] in _names_in(later.value):
                    products = (each for each in ast.walk(later) if isinstance(each, ast.BinOp))
                    beside = [each for each in products if own[0] in (each.left, each.right)]
                    yield own[0], (call, [*meanwhile, *beside])
                if name in (each.id for each in _names_in(later)):
                    break
                meanwhile.append(later)


def _may_wait(gate: ast.expr, other: ast.expr, meanwhile: list[ast.AST]) -> bool:
    """Whether it is a gate, whose activation can be put off until the other factor is there."""
    # A number is no projection, and `x * sigmoid(x)` is just an activation.
    if isinstance(other, ast.Constant) or ast.dump(other) in map(ast.dump, ast.walk(gate)):
        return False
    if isinstance(gate, ast.Call | ast.BinOp):
        return True
    # A call that is given the same tensor might write to it.
    calls = [node for each in meanwhile for node in ast.walk(each) if isinstance(node, ast.Call)]
    return {each.id for each in _names_in(gate)}.isdisjoint(each.id for each in _names_in(*calls))
