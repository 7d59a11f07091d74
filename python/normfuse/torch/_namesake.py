"""A subclass that passes for its base, so that one instance can compute in another way."""

from abc import ABCMeta
from collections.abc import Callable
from functools import update_wrapper
from types import FunctionType
from typing import Any

_ORIGINALS: dict[Any, Any] = {}


class Namesake(ABCMeta):
    """The type of such classes. Each equals its base, since tools keep tables by `type(module)`.

    It derives from ABCMeta so that abstract classes can be mixed in, before or after.
    """

    def __eq__(cls, other: object) -> bool:
        return base_of(cls) is (base_of(other) if isinstance(other, type) else other)

    def __hash__(cls) -> int:
        return type.__hash__(base_of(cls))

    def __setattr__(cls, name: str, value: Any) -> None:
        # What saves a method and later puts it back has saved the disguised one.
        value = _ORIGINALS.get(value, value) if isinstance(value, FunctionType) else value
        type.__setattr__(_owner(cls, name), name, value)

    def __delattr__(cls, name: str) -> None:
        type.__delattr__(_owner(cls, name), name)

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(base_of(cls), instance)

    def __subclasscheck__(cls, other: type) -> bool:
        return type.__subclasscheck__(base_of(cls), other)


def base_of(cls: type) -> Any:
    """The class that a namesake passes for. Any other class, even a subclass of one, is its own."""
    return vars(cls).get("_namesake_of", cls)


def _owner(cls: type, name: str) -> Any:
    """An edit of `type(module)` is meant for the base, unless it is Python's own bookkeeping."""
    return cls if name.startswith(("__", "_abc_")) else base_of(cls)


def make_namesake(base: type, methods: dict[str, Any]) -> type:
    names = ("__module__", "__qualname__", "__doc__", "__annotations__")
    looks = {name: getattr(base, name) for name in names}
    return Namesake(base.__name__, (base,), {**looks, **methods, "_namesake_of": base})


def disguised(function: Any, original: Any) -> Callable[..., Any]:
    """`function` with the signature, source and globals of `original`.

    TorchScript compiles the source in those globals, so `function` may use only builtins. The code
    is copied, since Dynamo counts recompilations by it.
    """
    code = function.__code__.replace(co_name=original.__name__)
    copy = FunctionType(code, getattr(original, "__globals__", {}), closure=function.__closure__)
    _ORIGINALS[copy] = original
    return update_wrapper(copy, original)
