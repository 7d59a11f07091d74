"""Finding out, from numbers alone, which rotation a function is."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, Literal

import torch
from torch import Tensor

from normfuse._rotations import RopeStyle, rope
from normfuse.torch._candidates import Candidate
from normfuse.torch._trial import (
    FLOAT_TYPES,
    Layout,
    MismatchError,
    agree,
    attempt,
    gradients_agree,
    layout_of,
    probing,
)

# The ranks of x and of the tables, and where the tables get another axis, if anywhere.
Placing = tuple[int, int, int | None]
# Rope's `rounding`; or float32 tables widen x, and the result stays wide.
Arithmetic = Literal["unfused", "once", "widened"]
Tables = Literal["cos, sin", "sin, cos", "complex"]

_PLACINGS: list[Placing] = [
    (rank, table_rank, axis)
    for rank, table_rank in ((4, 3), (4, 4), (4, 2), (3, 2), (3, 3))
    for axis in (*range(1, table_rank if table_rank < rank else 0), None)
]
_LEADING = (2, 3, 5)
_PAIRS = 12


@dataclass(frozen=True)
class Rotation:
    """What a function does to the tensors before its tables."""

    tables: Tables
    style: RopeStyle = "half"
    angles: Literal["per column", "per pair", "per pair, in the first half"] = "per column"
    is_backwards: bool = False
    sorts_pairs: bool = False
    """Neighbours in x are moved to the two halves first."""
    is_partial: bool = False
    """Columns beyond the tables are copied."""
    placings: tuple[Placing, ...] = ()
    arithmetic: tuple[tuple[torch.dtype, torch.dtype, Arithmetic], ...] = ()
    """By the dtypes of x and of the tables."""
    layout: Layout = "unknown"

    def table_count(self) -> int:
        return 1 if self.tables == "complex" else 2

    def cos_and_sin(self, tables: Any, axis: int | None) -> tuple[Tensor, Tensor, int]:
        """As `rope` takes them, and its `rotary_dim`."""
        if self.tables == "complex":
            cos, sin = tables[0].real, tables[0].imag
        else:
            cos, sin = tables if self.tables == "cos, sin" else tables[::-1]
        turned = cos.shape[-1] * (2 if self.angles == "per pair" else 1)
        if self.angles == "per pair, in the first half":
            cos, sin = cos[..., : turned // 2], sin[..., : turned // 2]
        if axis is not None:
            cos, sin = cos.unsqueeze(axis), sin.unsqueeze(axis)
        return cos, -sin if self.is_backwards else sin, turned

    def prepared(self, x: Tensor, arithmetic: Arithmetic) -> Tensor:
        x = x.float() if arithmetic == "widened" else x
        return x.unflatten(-1, (-1, 2)).transpose(-1, -2).flatten(-2) if self.sorts_pairs else x


def identify_rotation(function: Any, candidate: Candidate) -> Rotation:
    """Raises MismatchError."""
    if not isinstance(function, FunctionType):
        raise MismatchError("it is not a Python function")
    with probing():
        return _Prober(function, candidate).identify()


def _guesses() -> Iterator[Rotation]:
    yield Rotation("complex", "pairs", "per pair")
    kinds: Any = itertools.product(
        ("cos, sin", "sin, cos"),
        ("half", "pairs"),
        ("per column", "per pair", "per pair, in the first half"),
        (False, True),
    )
    for tables, style, angles, is_backwards in kinds:
        yield Rotation(tables, style, angles, is_backwards)
        if style == "half" and not is_backwards:
            yield Rotation(tables, style, angles, sorts_pairs=True)


class _Prober:
    def __init__(self, function: FunctionType, candidate: Candidate) -> None:
        self.function = function
        self.candidate = candidate
        self.generator = torch.Generator().manual_seed(0)

    def identify(self) -> Rotation:
        first = next(((g, p) for p in _PLACINGS for g in _guesses() if self.matches(g, p)), None)
        if first is None or not self.matches(*first, pairs=128):
            raise MismatchError("it is none of the library's rotations")
        guess, placing = first
        fitting = [
            p for p in _PLACINGS if self.matches(guess, p) and self.matches(guess, p, batch=1)
        ]
        # Where several fit the same ranks, the function chooses by the lengths.
        ranks = Counter(each[:2] for each in fitting)
        placings = tuple(each for each in fitting if ranks[each[:2]] == 1)
        if not placings:
            raise MismatchError("how it lines up its tables depends on their lengths")
        is_partial = not guess.sorts_pairs and all(
            self.matches(guess, placing, rest=rest) for rest in (2 * _PAIRS, 7, 300)
        )
        self.compare_gradients(guess, placing)
        layouts = {self.layout(guess, placing, rest) for rest in (0, 8 * is_partial)}
        if "unknown" in layouts or len(layouts) > 1:
            raise MismatchError("the strides of its results are not known")
        return replace(
            guess,
            is_partial=is_partial,
            placings=placings,
            arithmetic=tuple(self.arithmetic(guess, placing)),
            layout=layouts.pop(),
        )

    def arithmetic(self, guess: Rotation, placing: Placing) -> Iterator[Any]:
        ways: tuple[Arithmetic, ...] = ("unfused", "once", "widened")
        for dtype in FLOAT_TYPES:
            for of_tables in dict.fromkeys((torch.float32, dtype)[: guess.table_count()]):
                for way in ways:
                    if self.matches(guess, placing, (dtype, of_tables, way)):
                        with torch.autocast("cpu"):
                            # It refuses to join tensors of its other 16-bit dtype.
                            is_same = dtype == torch.float16 or self.matches(
                                guess, placing, (dtype, of_tables, way)
                            )
                        if is_same:
                            yield dtype, of_tables, way
                        break

    def sample(
        self, guess: Rotation, placing: Placing, pairs: int = _PAIRS, rest: int = 0, batch: int = 2
    ) -> tuple[list[Tensor], list[Tensor]]:
        """x, as often as the function takes it, and the tables."""
        rank, table_rank, axis = placing
        leading = _LEADING[: rank - 1]
        lengths = list(leading[len(leading) - table_rank + (axis is None) :])
        if axis is not None:
            del lengths[axis]
        lengths[0] = 1 if batch == 1 else lengths[0]
        width = pairs if guess.angles == "per pair" else 2 * pairs
        count = len(self.candidate.variables()) - guess.table_count()
        scales = torch.logspace(-2, 3, 2 * pairs + rest, dtype=torch.float32)
        xs = [self.random(*leading, len(scales)) * scales for _ in range(count)]
        cos, sin = self.random(*lengths, width), self.random(*lengths, width)
        return xs, [torch.complex(cos, sin)] if guess.tables == "complex" else [cos, sin]

    def random(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32)

    def theirs(self, xs: list[Tensor], tables: list[Tensor]) -> tuple[Tensor, ...]:
        found = attempt(lambda *given: self.candidate.call(self.function, *given), [*xs, *tables])
        ys = (found,) if len(xs) == 1 else found
        if type(ys) is not tuple or [getattr(y, "shape", None) for y in ys] != [
            x.shape for x in xs
        ]:
            raise MismatchError("it does not return a tensor for each that it turns")
        return ys

    def ours(
        self,
        guess: Rotation,
        placing: Placing,
        x: Tensor,
        tables: list[Tensor],
        way: Arithmetic = "unfused",
    ) -> Tensor:
        cos, sin, turned = guess.cos_and_sin(tables, placing[2])
        rounding: Any = "once" if way == "once" else "unfused"
        y: Tensor = rope(
            guess.prepared(x, way),
            cos,
            sin,
            style=guess.style,
            rotary_dim=turned,
            rounding=rounding,
        )
        return y

    def matches(
        self,
        guess: Rotation,
        placing: Placing,
        arithmetic: Any = (torch.float32, torch.float32, "unfused"),
        **sizes: int,
    ) -> bool:
        dtype, of_tables, way = arithmetic
        xs, tables = self.sample(guess, placing, **sizes)
        xs = [x.to(dtype) for x in xs]
        tables = [table if table.is_complex() else table.to(of_tables) for table in tables]
        try:
            pairs = zip(xs, self.theirs(xs, tables), strict=True)
        except MismatchError:
            return False
        return all(
            y.is_contiguous() and agree(self.ours(guess, placing, x, tables, way), y, 10)
            for x, y in pairs
        )

    def compare_gradients(self, guess: Rotation, placing: Placing) -> None:
        xs, tables = self.sample(guess, placing)
        if not gradients_agree(
            lambda *all_x: torch.stack([self.ours(guess, placing, x, tables) for x in all_x]),
            lambda *all_x: torch.stack(self.theirs(list(all_x), tables)),
            xs,
        ):
            raise MismatchError("its gradients are not those of a rotation")

    def layout(self, guess: Rotation, placing: Placing, rest: int) -> Layout:
        xs, tables = self.sample(guess, placing, rest=rest)
        xs = [x.transpose(-2, -3).contiguous().transpose(-2, -3) for x in xs]
        found = layout_of(list(zip(xs, self.theirs(xs, tables), strict=True)))
        return "unknown" if guess.sorts_pairs and found != "dense" else found
