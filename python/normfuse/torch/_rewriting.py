"""A copy of a method in which some calls go through its instance's sites.

It is compiled from the method's source, and has its globals, closure and line numbers:

    rotate(q, k, cos, sin)   ->  site.start(rotate, q, k, cos, sin)
    act(gate) * up           ->  site.times(site.start((), act, gate), up)
"""

import ast
import linecache
import sys
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from types import CellType, CodeType, FunctionType

from normfuse.torch._candidates import Candidate, search
from normfuse.torch._purity import codes_in

_SITES = "_normfuse_sites"


def innermost(method: FunctionType) -> FunctionType:
    """What its decorators wrap."""
    cells = _cells_with_wrapped(method)
    return innermost(method.__wrapped__) if any(cells) else method  # type: ignore[attr-defined]


def _cells_with_wrapped(method: FunctionType) -> list[bool]:
    inner = getattr(method, "__wrapped__", None)
    held = [False] * len(method.__closure__ or ())
    for index, cell in enumerate(method.__closure__ or ()):
        with suppress(ValueError):  # The cell is empty.
            held[index] = isinstance(inner, FunctionType) and cell.cell_contents is inner
    return held


def candidates_in(function: FunctionType) -> tuple[Candidate, ...] | None:
    """None if its source is not at hand."""
    return _candidates_in(function.__code__, _text_of(function))


def rewritten(method: FunctionType, chosen: tuple[int, ...], first_site: int) -> FunctionType:
    """The chosen candidates of `innermost(method)` get the sites from `first_site` on."""
    code, closure = method.__code__, method.__closure__
    if any(held := _cells_with_wrapped(method)):
        new = CellType(rewritten(method.__wrapped__, chosen, first_site))  # type: ignore[attr-defined]
        closure = tuple(
            new if is_it else cell for cell, is_it in zip(closure or (), held, strict=True)
        )
    else:
        code = _redirected(code, _text_of(method), chosen, first_site)
    made = FunctionType(code, method.__globals__, method.__name__, method.__defaults__, closure)
    made.__kwdefaults__, made.__dict__ = method.__kwdefaults__, method.__dict__
    return made


def _text_of(function: FunctionType) -> tuple[str, str]:
    """Its file's name and contents."""
    name = function.__code__.co_filename
    return name, sys.intern("".join(linecache.getlines(name, function.__globals__)))


@cache
def _candidates_in(code: CodeType, text: tuple[str, str]) -> tuple[Candidate, ...] | None:
    # The file may have changed since it was imported, or have been compiled in another way.
    parsed = _parsed(text)
    if parsed is None or _counterparts(code, parsed[1]) != [code]:
        return None
    definition = _definition_of(code, parsed[0])
    return tuple(found for found, _ in search(definition, code)) if definition else ()


@cache
def _redirected(
    code: CodeType, text: tuple[str, str], chosen: tuple[int, ...], first_site: int
) -> CodeType:
    tree = _parse(text)
    definition = _definition_of(code, tree)
    assert definition is not None
    places = [place for _, place in search(definition, code)]
    products: dict[ast.BinOp, ast.expr] = {}
    for number, index in enumerate(chosen, first_site):
        place = places[index]
        site = ast.Subscript(ast.Name(_SITES, ast.Load()), ast.Constant(number), ast.Load())
        place.call.args.insert(0, place.call.func)
        place.call.func = ast.Attribute(site, "start", ast.Load())
        if place.product:
            exposed: list[ast.expr] = [ast.Name(name, ast.Load()) for name in place.exposed]
            place.call.args.insert(0, ast.Tuple(exposed, ast.Load()))
            name = "times" if place.is_left else "times_from_right"
            products[place.product] = ast.Attribute(site, name, ast.Load())

    class Products(ast.NodeTransformer):
        def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
            self.generic_visit(node)
            if node not in products:
                return node
            return ast.copy_location(ast.Call(products[node], [node.left, node.right], []), node)

    Products().visit(definition)
    fetch = ast.parse(f"{_SITES} = {code.co_varnames[0]}._normfuse.sites").body[0]
    for node in ast.walk(fetch):
        ast.copy_location(node, definition.body[0])
    definition.body.insert(ast.get_docstring(definition) is not None, fetch)
    return _counterparts(code, _compile(ast.fix_missing_locations(tree), text))[0]


def _parse(text: tuple[str, str]) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text[1])


def _compile(tree: ast.Module, text: tuple[str, str]) -> CodeType:
    """The whole file, since its imports and classes have a say in a method's code."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(tree, text[0], "exec", dont_inherit=True)


@lru_cache(maxsize=4)
def _parsed(text: tuple[str, str]) -> tuple[ast.Module, CodeType] | None:
    try:
        tree = _parse(text)
        return tree, _compile(tree, text)
    except SyntaxError:
        return None


def _counterparts(code: CodeType, of_file: CodeType) -> list[CodeType]:
    place = code.co_name, code.co_firstlineno
    return [each for each in codes_in(of_file) if (each.co_name, each.co_firstlineno) == place]


def _definition_of(code: CodeType, tree: ast.Module) -> ast.FunctionDef | None:
    """None for a lambda or a coroutine."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and code.co_firstlineno == min(
            [node.lineno, *(each.lineno for each in node.decorator_list)]
        ):
            return node
    return None
