"""Making one module run the fused norm, and undoing it.

The module gets a namesake of its class, whose `forward` tries the kernel first, and one attribute.
"""

import copyreg
from abc import ABCMeta
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from types import FunctionType
from typing import Any

import torch
from torch import nn

from normfuse.torch._fused_norm import FusedNorm
from normfuse.torch._namesake import Namesake, base_of, disguised, make_namesake
from normfuse.torch._norm_kernel import kernel_for
from normfuse.torch._pins import first_change, pin
from normfuse.torch._probe import MismatchError, identify, row_shape

_in_new_forward: ContextVar[object] = ContextVar("in_new_forward", default=None)


def fused_norm_of(module: nn.Module) -> FusedNorm | None:
    found: FusedNorm | None = vars(module).get("_normfuse")
    return found


def examine(module: nn.Module, shape: tuple[int, ...], *, has_weights: bool = True) -> FusedNorm:
    """Raises MismatchError, and changes nothing. Without `has_weights`, they are not read."""
    cls = base_of(type(module))
    if isinstance(cls, Namesake):
        raise MismatchError("its class was derived from a patched one")
    if type(cls) not in (type, ABCMeta) or any(
        "__init_subclass__" in vars(each) and each.__module__ not in ("builtins", "typing")
        for each in cls.__mro__
    ):
        raise MismatchError("its class would notice a subclass")
    if not isinstance(cls.forward, FunctionType):
        raise MismatchError("its forward is not a Python function")
    before = pin(module, cls, set())
    findings = identify(module, cls, shape, has_weights=has_weights)
    if name := first_change(module, before):
        raise MismatchError(f"it changes {name}")
    return FusedNorm(kernel_for(findings, pin(module, cls, findings.reads)))


def install(module: nn.Module, norm: FusedNorm) -> None:
    namesake = patched_class(base_of(type(module)))
    _wrap_forward(namesake)
    object.__setattr__(module, "__class__", namesake)
    vars(module)["_normfuse"] = norm


def restore(module: nn.Module) -> None:
    """A class that was derived from the namesake since stays, and runs the original."""
    vars(module).pop("_normfuse", None)
    if isinstance(type(module), Namesake):
        object.__setattr__(module, "__class__", base_of(type(module)))


def patch_loaded(module: nn.Module) -> None:
    """For a module from a pickle, whose weights may be elsewhere or not yet read."""
    restore(module)
    with suppress(MismatchError):
        if shape := row_shape(module):
            install(module, examine(module, shape, has_weights=False))


@cache
def patched_class(cls: Any) -> type:
    """Pickles name this function."""

    def reduce(self: Any, protocol: int) -> Any:
        # By the base alone, since cloudpickle would take the two classes for one.
        make, *rest = parts = cls.__reduce_ex__(self, max(protocol, 2))
        if make is copyreg.__newobj__ and rest[0][0] is namesake:  # type: ignore[attr-defined]
            return new_patched, (cls, *rest[0][1:]), *rest[1:]
        return parts

    def set_state(self: Any, state: Any) -> None:
        cls.__setstate__(self, state)
        if "_normfuse" in vars(self) and fused_norm_of(self) is None:
            patch_loaded(self)

    def prepare_scriptable(self: Any) -> Any:
        _wrap_forward(namesake)
        return getattr(cls, "__prepare_scriptable__", lambda same: same)(self)

    methods = {
        "__reduce_ex__": reduce,
        "__setstate__": set_state,
        "__prepare_scriptable__": prepare_scriptable,
    }
    namesake = make_namesake(cls, methods)
    _wrap_forward(namesake)
    return namesake


def new_patched(cls: Any, *arguments: Any) -> Any:
    """Pickles name this function."""
    return cls.__new__(patched_class(cls), *arguments)


def _wrap_forward(namesake: Any) -> None:
    """Gives it a `forward` that stands for the one that its base has now."""
    cls = base_of(namesake)
    original = cls.forward
    if getattr(vars(namesake).get("forward"), "__wrapped__", None) is original:
        return

    def forward(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # What has saved this method may still call it after `restore`.
        norm = self.__dict__.get("_normfuse")
        y = None if norm is None else norm.call(self, arguments, keywords)
        if y is not None:
            return y
        if cls.forward is original:
            return original(self, *arguments, **keywords)
        return after_an_edit(self, arguments, keywords)

    def after_an_edit(self: Any, arguments: Any, keywords: Any) -> Any:
        """Runs the new method, unless it is that which calls this one, as the old."""
        if namesake.forward is not wrapper or not isinstance(type(self), Namesake):
            return original(self, *arguments, **keywords)
        if torch.compiler.is_dynamo_compiling():
            return cls.forward(self, *arguments, **keywords)
        if _in_new_forward.get() is self:
            return original(self, *arguments, **keywords)
        token = _in_new_forward.set(self)
        try:
            return cls.forward(self, *arguments, **keywords)
        finally:
            _in_new_forward.reset(token)

    wrapper = disguised(forward, original)
    type.__setattr__(namesake, "forward", wrapper)


def _reduce_class(cls: type) -> Any:
    return cls.__qualname__ if base_of(cls) is cls else (patched_class, (base_of(cls),))


copyreg.pickle(Namesake, _reduce_class)
