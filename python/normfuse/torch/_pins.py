"""What a module's results depend on besides its tensors, so that a later change is noticed."""

import copy
import sys
from collections.abc import Iterator
from enum import Enum
from types import FunctionType, MethodType
from typing import Any

import torch
from torch import nn

from normfuse.torch._probe import MismatchError

# Where to start, which is None for the module itself; the attributes to follow; and what was there.
Pin = tuple[Any, tuple[str, ...], Any]

_VALUE_TYPES = (type(None), int, float, str, Enum, torch.dtype, torch.device, type, FunctionType)
_DEEPEST = 4


def pin(module: nn.Module, cls: Any, reads: set[str]) -> tuple[Pin, ...]:
    """`reads` has the attributes that the module was seen to read. Raises MismatchError."""
    owners = [cls, *(each for each in cls.__mro__[1:] if "forward" in vars(each))]
    pins: list[Pin] = [
        (each, ("forward",), each.forward) for each in owners if each is not nn.Module
    ]
    methods = (getattr(cls, name, None) for name in reads)
    functions = [f for f in (*(each[2] for each in pins), *methods) if isinstance(f, FunctionType)]
    mentioned = {name for function in functions for name in function.__code__.co_names}

    for function in functions:
        home = sys.modules.get(function.__module__)
        values = ((name, getattr(home, name, None)) for name in function.__code__.co_names)
        pins += [(home, (name,), value) for name, value in values if isinstance(value, int | float)]
    of_class = {name for name in mentioned if hasattr(cls, name) and not hasattr(nn.Module, name)}
    for name in sorted(reads | of_class):
        pins += _pins_under((name,), getattr(module, name, None), mentioned)
    return tuple(pins)


def _is_value(value: Any) -> bool:
    if isinstance(value, tuple | list | set | frozenset | dict):
        return all(map(_is_value, value.items() if isinstance(value, dict) else value))
    return isinstance(value, _VALUE_TYPES) or type(value) is type(torch.rsqrt)


def _pins_under(path: tuple[str, ...], value: Any, mentioned: set[str]) -> Iterator[Pin]:
    if isinstance(value, MethodType):
        yield None, (*path, "__func__"), value.__func__
    elif _is_value(value):
        yield None, path, copy.deepcopy(value)
    elif isinstance(value, torch.Tensor) or not hasattr(value, "__dict__") or len(path) > _DEEPEST:
        raise MismatchError(f"it reads {'.'.join(path)}, in which a change would go unseen")
    else:
        yield None, (*path, "__class__"), type(value)
        for name in sorted(mentioned):
            if hasattr(value, name):
                yield from _pins_under((*path, name), getattr(value, name), mentioned)


def first_change(module: nn.Module, pins: tuple[Pin, ...]) -> str:
    """The name of what has changed, or nothing. Dynamo traces this, and so guards on the same."""
    for root, path, value in pins:
        found = module if root is None else root
        for name in path:
            found = getattr(found, name, None)
        if found is not value and (type(found) is not type(value) or found != value):
            return path[0]
    return ""
