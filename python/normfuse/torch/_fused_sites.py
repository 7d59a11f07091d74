"""What `patch` adds to a module whose methods rotate, or multiply by an activated gate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from torch import nn

from normfuse.torch._candidates import Candidate
from normfuse.torch._gate_sites import Gating, examine_activation
from normfuse.torch._patch_report import CallCounts
from normfuse.torch._pins import first_change
from normfuse.torch._rewriting import candidates_in, innermost, rewritten
from normfuse.torch._rotation_sites import Turning
from normfuse.torch._trial import MismatchError

# Names serve only the report, which tells of those that look as if they should have been taken.
_LIKE_A_ROTATION = re.compile("rotary|(^|_)rope|rotate", re.IGNORECASE)
_LIKE_AN_ACTIVATION = re.compile("(^|_)act|silu|gelu|swish", re.IGNORECASE)


@dataclass(frozen=True)
class Method:
    original: FunctionType
    inner: FunctionType
    code: Any
    """The inner function's, which a reloader may replace."""
    rewritten: FunctionType


class FusedSites:
    """It does not refer to the module, which may be copied."""

    __slots__ = ("counts", "devices", "methods", "sites")

    def __init__(
        self, methods: dict[str, Method], found: list[Gating | Turning], devices: int
    ) -> None:
        self.devices = devices
        self.counts = CallCounts()
        self.methods = methods
        self.sites = tuple(each.site(self.counts, devices) for each in found)

    def __deepcopy__(self, memo: Any) -> "FusedSites":
        return FusedSites(self.methods, [site.found for site in self.sites], self.devices)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds False, since the class may compute something else where it is loaded."""
        return bool, ()

    def __str__(self) -> str:
        return "; ".join(dict.fromkeys(str(site.found) for site in self.sites))

    def stand_in_for(self, name: str, original: FunctionType) -> FunctionType:
        method = self.methods.get(name)
        is_current = (
            method is not None
            and method.original is original
            and method.inner.__code__ is method.code
        )
        return method.rewritten if is_current else original  # type: ignore[union-attr]


class SiteFinder:
    """It remembers its probes and methods, since a model has many modules that are alike."""

    def __init__(self, devices: int) -> None:
        self.devices = devices
        self.probed: dict[Any, list[Gating | Turning]] = {}
        self.refused: dict[Any, str] = {}
        self.methods: dict[type, list[Any]] = {}
        self.made: dict[Any, Method] = {}

    def examine(self, module: nn.Module, cls: type) -> tuple[FusedSites | None, list[str]]:
        """Also returns the reasons for what it leaves. It changes nothing."""
        methods: dict[str, Method] = {}
        found: list[Gating | Turning] = []
        reasons = []
        if cls not in self.methods:
            self.methods[cls] = [(n, m, candidates_in(innermost(m))) for n, m in _methods_of(cls)]
        for name, method, candidates in self.methods[cls]:
            inner = innermost(method)
            if candidates is None and _seems_to_have_sites(inner):
                reasons.append(f"the source of its {name} is not at hand")
            chosen: dict[Any, tuple[int, Gating | Turning]] = {}
            for index, candidate in enumerate(candidates or ()):
                try:
                    site = self._probe(_resolve(candidate, module, inner), candidate)
                    chosen.setdefault(
                        -1 - index if candidate.product is None else candidate.product,
                        (index, site),
                    )
                except MismatchError as error:
                    likely = _LIKE_A_ROTATION if candidate.product is None else _LIKE_AN_ACTIVATION
                    if likely.search(candidate.callee[-1]):
                        reasons.append(f"{candidate.callee[-1]}: {error}")
            if chosen:
                key = method, tuple(index for index, _ in chosen.values()), len(found)
                if key not in self.made:
                    self.made[key] = Method(method, inner, inner.__code__, rewritten(*key))
                methods[name] = self.made[key]
                found += [site for _, site in chosen.values()]
        return FusedSites(methods, found, self.devices) if found else None, list(
            dict.fromkeys(reasons)
        )

    def _probe(self, callee: Any, candidate: Candidate) -> Gating | Turning:
        is_function = isinstance(callee, FunctionType)
        key = callee if is_function else type(callee), candidate.arguments
        if key in self.refused:
            raise MismatchError(self.refused[key])
        for earlier in self.probed.setdefault(key, []):
            if not first_change(callee, earlier.guard.pins):
                return earlier
        try:
            found = (Turning if candidate.product is None else examine_activation)(
                callee, candidate
            )
        except MismatchError as error:
            if is_function:
                self.refused[key] = str(error)
            raise
        self.probed[key].append(found)
        return found


def _seems_to_have_sites(function: FunctionType) -> bool:
    names = function.__code__.co_names
    return any(_LIKE_A_ROTATION.search(name) or _LIKE_AN_ACTIVATION.search(name) for name in names)


def _methods_of(cls: type) -> Iterator[tuple[str, FunctionType]]:
    """Those that are not PyTorch's."""
    seen = set()
    for owner in cls.__mro__:
        for name, value in vars(owner).items():
            is_own = not (name.startswith("__") or owner.__module__.startswith("torch."))
            if is_own and name not in seen and isinstance(value, FunctionType):
                yield name, value
            seen.add(name)


def _resolve(candidate: Candidate, module: nn.Module, function: FunctionType) -> Any:
    """What it would call now, or None. A property might have effects, so none is asked."""
    first, *attributes = candidate.callee
    found = function.__globals__.get(first) if first else module
    for name in attributes:
        is_computed = isinstance(getattr(type(found), name, None), property)
        found = None if is_computed else getattr(found, name, None)
    return found
