"""What a module's results depend on besides its tensors, so that a later change is noticed."""

import copy
import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import nn

from normfuse.torch._trial import MismatchError

# Where to start, which is None for the module itself; the attributes to follow; and what was there.
Pin = tuple[Any, tuple[str, ...], Any]

_VALUE_TYPES = (type(None), int, float, str, Enum, torch.dtype, torch.device, FunctionType)
_DEEPEST = 4


def pin(module: nn.Module, cls: Any, reads: set[str]) -> tuple[Pin, ...]:
    """`reads` has the attributes that the module was seen to read. Raises MismatchError."""
    owners = [cls, *(each for each in cls.__mro__[1:] if "forward" in vars(each))]
    pins: list[Pin] = [
        (each, ("forward",), each.forward) for each in owners if each is not nn.Module
    ]
    methods = (getattr(cls, name, None) for name in reads)
    of_code, mentioned = _pins_of_code([*(each[2] for each in pins), *methods])
    pins += of_code
    of_class = {name for name in mentioned if hasattr(cls, name) and not hasattr(nn.Module, name)}
    for name in sorted(reads | of_class):
        pins += _pins_under(None, (name,), getattr(module, name, None), mentioned)
    return tuple(pins)


def pin_function(function: Any) -> tuple[Pin, ...]:
    """With the function in the module's place."""
    return (*_pins_under(None, (), function, set()), *_pins_of_code([function])[0])


def _pins_of_code(starts: list[Any]) -> tuple[list[Pin], set[str]]:
    """For the globals of these functions and their helpers. Also returns the names in them."""
    functions = _with_helpers(starts)
    codes = [function.__code__ for function in functions]
    mentioned = {n for c in codes for n in (*c.co_names, *c.co_consts) if isinstance(n, str)}
    mentioned = {name for name in mentioned if name.isidentifier() and not name.startswith("__")}
    pins: list[Pin] = []
    for function in functions:
        home = sys.modules.get(function.__globals__.get("__name__", ""))
        for name in function.__code__.co_names:
            if name in getattr(home, "__dict__", ()):
                pins += _pins_under(home, (name,), getattr(home, name), mentioned)
    return pins, mentioned


def _with_helpers(starts: list[Any]) -> list[FunctionType]:
    """Those that are Python functions, and those that they wrap or name, outside PyTorch."""
    found: dict[FunctionType, None] = {}
    while starts:
        each = starts.pop()
        if isinstance(each, FunctionType) and each not in found:
            starts.append(getattr(each, "__wrapped__", None))
            if not each.__globals__.get("__name__", "").startswith("torch."):
                found[each] = None
                scope = inspect.getclosurevars(each)
                starts += [*scope.nonlocals.values(), *scope.globals.values()]
    return list(found)


def _is_value(value: Any) -> bool:
    if isinstance(value, tuple | list | set | frozenset | dict):
        return all(map(_is_value, value.items() if isinstance(value, dict) else value))
    return isinstance(value, _VALUE_TYPES)


def _pins_under(root: Any, path: tuple[str, ...], value: Any, mentioned: set[str]) -> Iterator[Pin]:
    if isinstance(value, MethodType):
        # Dynamo cannot compare `__func__`.
        yield root, (*path, "__code__"), getattr(value, "__code__", None)
        owner = type(value.__self__)
        if path and getattr(owner, path[-1], None) is value.__func__:
            yield from _pins_under(owner, path[-1:], value.__func__, mentioned)
    elif isinstance(value, FunctionType):
        # A reloader keeps the function and replaces its code.
        yield root, path, value
        yield root, (*path, "__code__"), value.__code__
    elif isinstance(value, BuiltinFunctionType):
        yield root, path, value
    elif isinstance(value, partial):
        # The Dynamo of PyTorch 2.10 takes empty `args` for a change.
        for name in "func", "keywords", *["args"] * bool(value.args):
            yield from _pins_under(root, (*path, name), getattr(value, name), mentioned)
    elif _is_value(value):
        yield root, path, copy.deepcopy(value)
    elif isinstance(value, ModuleType) or inspect.isroutine(value):
        return
    elif isinstance(value, torch.Tensor) or not hasattr(value, "__dict__") or len(path) > _DEEPEST:
        raise MismatchError(f"it reads {'.'.join(path)}, in which a change would go unseen")
    else:
        yield root, (*path, "__class__"), type(value)
        for name in sorted(mentioned):
            yield from _pins_under(root, (*path, name), getattr(value, name, None), mentioned)


def first_change(module: Any, pins: tuple[Pin, ...]) -> str:
    """The name of what has changed, or nothing. Dynamo traces this, and so guards on the same."""
    for root, path, value in pins:
        found = module if root is None else root
        for name in path:
            found = getattr(found, name, None)
        if found is not value and (type(found) is not type(value) or found != value):
            return path[0] if path else "function"
    return ""
