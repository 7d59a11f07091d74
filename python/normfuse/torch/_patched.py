"""Making one module run the library's kernels, and undoing it.

The module gets one attribute, and a namesake of its class. There a norm's `forward` tries the
kernel first, and other modules' methods lead to their rewritten copies.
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

from normfuse.torch._devices import CPU
from normfuse.torch._fused_norm import FusedNorm, kernel_for
from normfuse.torch._fused_sites import FusedSites, SiteFinder
from normfuse.torch._namesake import Namesake, base_of, disguised, make_namesake
from normfuse.torch._pins import first_change, pin
from normfuse.torch._probe import identify, row_shape
from normfuse.torch._trial import MismatchError

_in_new_method: ContextVar[object] = ContextVar("in_new_method", default=None)


def fused_norm_of(module: nn.Module) -> FusedNorm | None:
    found = vars(module).get("_normfuse")
    return found if isinstance(found, FusedNorm) else None


def _check_can_derive_from(cls: type) -> None:
    if isinstance(cls, Namesake):
        raise MismatchError("its class was derived from a patched one")
    if type(cls) not in (type, ABCMeta) or any(
        "__init_subclass__" in vars(each) and each.__module__ not in ("builtins", "typing")
        for each in cls.__mro__
    ):
        raise MismatchError("its class would notice a subclass")


def examine(
    module: nn.Module, shape: tuple[int, ...], devices: int, *, has_weights: bool
) -> FusedNorm:
    """Raises MismatchError, and changes nothing. Without `has_weights`, they are not read."""
    cls = base_of(type(module))
    _check_can_derive_from(cls)
    if not isinstance(cls.forward, FunctionType):
        raise MismatchError("its forward is not a Python function")
    before = pin(module, cls, set())
    findings = identify(module, cls, shape, has_weights=has_weights)
    if name := first_change(module, before):
        raise MismatchError(f"it changes {name}")
    return FusedNorm(kernel_for(findings, pin(module, cls, findings.reads)), devices)


def examine_sites(module: nn.Module, finder: SiteFinder) -> tuple[FusedSites | None, list[str]]:
    """Also returns the reasons for what it leaves. It changes nothing."""
    cls = base_of(type(module))
    try:
        _check_can_derive_from(cls)
    except MismatchError:
        # As a whole model of transformers is. Its many methods are not worth reading.
        return None, []
    sites, reasons = finder.examine(module, cls)
    if sites and (replaced := sites.methods.keys() & vars(module).keys()):
        return None, [f"something has replaced its {min(replaced)}"]
    return sites, reasons


def install(module: nn.Module, fused: FusedNorm | FusedSites) -> None:
    namesake = patched_class(base_of(type(module)))
    for name in fused.methods if isinstance(fused, FusedSites) else ["forward"]:
        _wrap(namesake, name)
    object.__setattr__(module, "__class__", namesake)
    vars(module)["_normfuse"] = fused


def restore(module: nn.Module) -> None:
    """A class that was derived from the namesake since stays, and runs the original."""
    vars(module).pop("_normfuse", None)
    if isinstance(type(module), Namesake):
        object.__setattr__(module, "__class__", base_of(type(module)))


def patch_loaded(module: nn.Module) -> None:
    """For a module from a pickle, whose weights may be elsewhere or not yet read."""
    had_sites = vars(module).get("_normfuse") is False
    restore(module)
    with suppress(MismatchError):
        if had_sites:
            if sites := examine_sites(module, SiteFinder(CPU))[0]:
                install(module, sites)
        elif (shape := row_shape(module)) is not None:
            install(module, examine(module, shape, CPU, has_weights=False))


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
        if not vars(self).get("_normfuse", True):
            patch_loaded(self)

    def prepare_scriptable(self: Any) -> Any:
        for name, value in list(vars(namesake).items()):
            if hasattr(value, "__wrapped__"):
                _wrap(namesake, name)
        return getattr(cls, "__prepare_scriptable__", lambda same: same)(self)

    methods = {
        "__reduce_ex__": reduce,
        "__setstate__": set_state,
        "__prepare_scriptable__": prepare_scriptable,
    }
    namesake = make_namesake(cls, methods)
    return namesake


def new_patched(cls: Any, *arguments: Any) -> Any:
    """Pickles name this function."""
    return cls.__new__(patched_class(cls), *arguments)


def _wrap(namesake: Any, name: str) -> None:
    """Gives it a method that stands for the one that its base has now."""
    cls = base_of(namesake)
    original = getattr(cls, name)
    if getattr(vars(namesake).get(name), "__wrapped__", None) is original:
        return
    norm_type = FusedNorm if name == "forward" else None
    sites_type = FusedSites

    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # What has saved this method may still call it after `restore`.
        fused = self.__dict__.get("_normfuse")
        if type(fused) is norm_type and (y := fused.call(self, arguments, keywords)) is not None:
            return y
        if getattr(cls, name) is not original:
            return after_an_edit(self, arguments, keywords)
        chosen = fused.stand_in_for(name, original) if type(fused) is sites_type else original
        return chosen(self, *arguments, **keywords)

    def after_an_edit(self: Any, arguments: Any, keywords: Any) -> Any:
        """Runs the new method, unless it is that which calls this one, as the old."""
        if getattr(namesake, name) is not wrapper or not isinstance(type(self), Namesake):
            return original(self, *arguments, **keywords)
        if torch.compiler.is_dynamo_compiling():
            return getattr(cls, name)(self, *arguments, **keywords)
        if _in_new_method.get() == (id(self), name):
            return original(self, *arguments, **keywords)
        token = _in_new_method.set((id(self), name))
        try:
            return getattr(cls, name)(self, *arguments, **keywords)
        finally:
            _in_new_method.reset(token)

    wrapper = disguised(method, original)
    type.__setattr__(namesake, name, wrapper)


def _reduce_class(cls: type) -> Any:
    return cls.__qualname__ if base_of(cls) is cls else (patched_class, (base_of(cls),))


copyreg.pickle(Namesake, _reduce_class)
