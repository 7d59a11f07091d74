"""Telling whether what a site is about to call is still what was probed."""

import inspect
from collections import OrderedDict
from typing import Any

from torch import nn
from torch.compiler import is_dynamo_compiling
from torch.nn.modules import module as every_module

from normfuse import _core
from normfuse.torch._pins import Pin, first_change, pin_function
from normfuse.torch._purity import is_pure
from normfuse.torch._trial import MismatchError

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class Guard:
    """`cls` is that of a callee that is a module."""

    def __init__(self, pins: tuple[Pin, ...], cls: Any = None, scope: Any = None) -> None:
        self.pins, self.cls, self.scope = pins, cls, scope
        if cls is not None:
            pins += ((None, ("forward", "__func__"), cls.forward),)
            pins += tuple((None, (name,), OrderedDict()) for name in _HOOKS)
            pins += tuple((every_module, (f"_global{name}",), OrderedDict()) for name in _HOOKS)
        self.hold = _core.Pins(pins).hold

    def objection(self, callee: Any) -> str:
        if is_dynamo_compiling() or not self.hold(callee):
            if first_change(callee, self.pins):
                return "what it calls has changed"
            if self.cls is not None and _is_watched(callee):
                return "what it calls has a hook or a wrapper"
        own = None if self.scope is None else (self.scope.get() or {}).get(id(callee))
        if own is not None and own[1] is not self.cls.forward:
            return "what it calls has been kernelized"
        return ""


def function_behind(callee: Any) -> tuple[Any, Guard]:
    """Raises MismatchError, unless it is a function that only computes.

    Hugging Face's `kernels` wraps a function in a module. While a model runs, a context variable of
    that package says whether the model has a kernel in its place.
    """
    function, pins, scope = callee, pin_function(callee) if inspect.isroutine(callee) else (), None
    if is_module := isinstance(callee, nn.Module) and hasattr(callee, "kernel_layer_name"):
        forward = type(callee).forward
        seen = inspect.getclosurevars(forward)
        function, scope = seen.nonlocals.get("func"), seen.globals.get("_ACTIVE_KERNEL_FUNCS")
        inner = [
            (root or function, path, value) for root, path, value in pin_function(function) if path
        ]
        pins = ((None, ("__class__", "forward"), forward), *inner)
    if not (inspect.isroutine(function) and is_pure(function)):
        raise MismatchError("it is not a function of plain arithmetic")
    return function, Guard(pins, type(callee) if is_module else None, scope)


def _is_watched(module: Any) -> bool:
    own = any(getattr(module, name) or getattr(every_module, f"_global{name}") for name in _HOOKS)
    return own or "forward" in module.__dict__
