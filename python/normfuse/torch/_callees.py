"""Telling whether what a site is about to call is still what was probed."""

import inspect
from typing import Any

from torch import nn
from torch.nn.modules import module as every_module

from normfuse.torch._pins import Pin, first_change, pin_function
from normfuse.torch._purity import is_pure
from normfuse.torch._trial import MismatchError


class Guard:
    def __init__(self, pins: tuple[Pin, ...], *, is_module: bool, scope: Any = None) -> None:
        self.pins, self.is_module, self.scope = pins, is_module, scope

    def objection(self, callee: Any) -> str:
        if first_change(callee, self.pins):
            return "what it calls has changed"
        if self.is_module and _is_watched(callee):
            return "what it calls has a hook or a wrapper"
        own = None if self.scope is None else (self.scope.get() or {}).get(id(callee))
        if own is not None and own[1] is not type(callee).forward:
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
    return function, Guard(pins, is_module=is_module, scope=scope)


def _is_watched(module: Any) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
        or every_module._global_backward_hooks
        or every_module._global_backward_pre_hooks
        or "forward" in module.__dict__
    )
