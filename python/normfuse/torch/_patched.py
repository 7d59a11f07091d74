"""Making one module run the fused norm, and undoing it.

The module gets a namesake of its class, whose `forward` tries the kernel first, and one attribute.
"""

import copyreg
from abc import ABCMeta
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

from torch import nn

from normfuse.torch._fused_norm import FusedNorm
from normfuse.torch._namesake import Namesake, base_of, disguised, make_namesake
from normfuse.torch._pins import pin
from normfuse.torch._probe import MismatchError, identify, row_shape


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
    findings = identify(module, cls, shape, has_weights=has_weights)
    return FusedNorm(findings, pin(module, cls, findings.reads))


def install(module: nn.Module, norm: FusedNorm) -> None:
    object.__setattr__(module, "__class__", patched_class(base_of(type(module))))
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


def patched_class(cls: Any) -> type:
    """Pickles name this function."""
    return _patched_class(cls, cls.forward)


@cache
def _patched_class(cls: Any, original_forward: Any) -> type:
    # What has wrapped this method may still call it after `restore`.
    def forward(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        norm = self.__dict__.get("_normfuse")
        y = None if norm is None else norm.call(self, arguments, keywords)
        return cls.forward(self, *arguments, **keywords) if y is None else y

    def set_state(self: Any, state: Any) -> None:
        cls.__setstate__(self, state)
        if "_normfuse" in vars(self) and fused_norm_of(self) is None:
            patch_loaded(self)

    def prepare_scriptable(self: Any) -> Any:
        # TorchScript would compile the source that the class had then.
        if cls.forward is not original_forward:
            restore(self)
        return getattr(cls, "__prepare_scriptable__", lambda same: same)(self)

    methods = {
        "forward": disguised(forward, original_forward),
        "__setstate__": set_state,
        "__prepare_scriptable__": prepare_scriptable,
    }
    return make_namesake(cls, methods)


def _reduce_class(cls: type) -> Any:
    return cls.__qualname__ if base_of(cls) is cls else (patched_class, (base_of(cls),))


copyreg.pickle(Namesake, _reduce_class)
