"""Telling from its code whether a function is safe to call on made-up numbers."""

import dis
from collections.abc import Collection
from types import CodeType, FunctionType, ModuleType
from typing import Any

_EFFECTS = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME"}
_HARMLESS_BUILTINS = {
    *("abs", "all", "any", "bool", "enumerate", "float", "int", "isinstance", "len", "list"),
    *("map", "max", "min", "range", "reversed", "slice", "str", "sum", "tuple", "type", "zip"),
}
# Methods that change a container, and what PyTorch has for files and other processes.
_HARMFUL_NAMES = {
    "append",
    "extend",
    "update",
    "setdefault",
    "write",
    "save",
    "load",
    "distributed",
}


def codes_in(code: CodeType) -> list[CodeType]:
    """Itself and those nested in it."""
    nested = (each for each in code.co_consts if isinstance(each, CodeType))
    return [code, *(inner for each in nested for inner in codes_in(each))]


def is_pure(function: Any, cls: type = object, must_name_one_of: Collection[str] = ()) -> bool:
    """Whether it, and the functions and methods of `cls` that it names, only compute."""
    pending, seen = [function], set()
    names: set[str] = set()
    while pending:
        each = pending.pop()
        if isinstance(each, tuple):
            pending += each
        elif isinstance(each, FunctionType) and not _is_of_a_library(each):
            if each not in seen:
                seen.add(each)
                if (named := _values_named_by(each, cls)) is None:
                    return False
                pending += named
                names.update(name for code in codes_in(each.__code__) for name in code.co_names)
        elif not (isinstance(each, int | float | str | None) or _is_of_a_library(each)):
            return False
    has_a_name = not must_name_one_of or not names.isdisjoint(must_name_one_of)
    return has_a_name and names.isdisjoint(_HARMFUL_NAMES)


def _is_of_a_library(value: Any) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(home).partition(".")[0] in ("torch", "math", "einops")


def _values_named_by(function: FunctionType, cls: type) -> list[Any] | None:
    """None if it has an effect of its own."""
    try:
        values = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # A cell that is empty.
        return None
    for code in codes_in(function.__code__):
        for step in dis.get_instructions(code):
            name = step.argval
            if step.opname in _EFFECTS or (
                step.opname == "STORE_DEREF" and name in function.__code__.co_freevars
            ):
                return None
            if step.opname != "LOAD_GLOBAL":
                continue
            if name in function.__globals__:
                values.append(function.__globals__[name])
            elif name not in _HARMLESS_BUILTINS and not name.endswith("Error"):
                return None
        methods = (getattr(cls, name, None) for name in code.co_names)
        values += [method for method in methods if isinstance(method, FunctionType)]
    return values
