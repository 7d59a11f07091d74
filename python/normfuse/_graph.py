"""Operators as the nodes of a graph."""

import operator
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex

from normfuse import _core
from normfuse._core import Profile, Schedule
from normfuse._dtypes import name_of
from normfuse._functions import Array, Format

Source = str | tuple[str, str]
"""A node's name for its first output, or the names of a node and of one of its outputs."""
Feeds = Mapping[str, Array] | Sequence[Array]
"""By the inputs' names, or in their order."""

_UNKNOWN_LENGTH = -1
_UNKNOWN_RANK = -2


def passes() -> list[str]:
    """The names of the passes, in the order in which they run."""
    return _core.passes()


def _check_type(what: str, value: Any, *kinds: type) -> None:
    if not isinstance(value, kinds):
        needed = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"Graph: {what} has type {type(value).__name__}, but must be {needed}")


def _check_text(what: str, text: Any) -> None:
    _check_type(what, text, str)
    # A lone surrogate has no UTF-8.
    if not text.encode():
        raise ValueError(f"Graph: {what} must not be empty")


def _integer(what: str, value: Any, least: int = -(2**63)) -> int:
    if not isinstance(value, SupportsIndex):
        _check_type(what, value, int)
    if not least <= (number := operator.index(value)) < 2**63:
        raise ValueError(f"Graph: {what} must be {least} to 2^63 - 1, but is {number}")
    return number


def _pair(source: Any) -> tuple[str, str]:
    names = source if isinstance(source, tuple) and len(source) == 2 else (source,)
    for name in names:
        _check_text("a source's name", name)
    return names if len(names) == 2 else (source, "")


def _check_tensors(arrays: tuple[Any, ...]) -> None:
    torch = sys.modules.get("torch")
    if torch is not None and (tensors := [x for x in arrays if isinstance(x, torch.Tensor)]):
        import normfuse._torch.library  # noqa: F401  (tells the extension about PyTorch)
        from normfuse._torch.unrecorded import check_unrecorded

        check_unrecorded(tensors)


class Graph:
    """Nodes that refer to each other by name, so they can come in any order.

    A name is any text but the empty one. The methods that add a node return its name.
    """

    def __init__(self) -> None:
        self._builder = _core.GraphBuilder()
        self._inputs: list[str] = []

    def __copy__(self) -> "Graph":
        copy = Graph()
        copy._builder, copy._inputs = self._builder.copy(), self._inputs.copy()
        return copy

    def __deepcopy__(self, memo: Any) -> "Graph":
        return self.__copy__()

    def input(
        self,
        name: str,
        dtype: Any,
        shape: Sequence[int | None] | None = None,
        *,
        format: Format = "ND",
        range: tuple[int, int] | None = None,
    ) -> str:
        """Declare the next of a run's feeds.

        Args:
            name: The node's.
            dtype: A name such as "bfloat16", or NumPy's or PyTorch's dtype.
            shape: None for an unknown rank. None or -1 in it is an unknown length.
            format: What its axes mean.
            range: The least and the most that an integer input holds, which can prove a cast
                needless. Each run checks it.
        """
        _check_text("the name", name)
        _check_text("format", format)
        lengths = [_UNKNOWN_RANK]
        if shape is not None:
            _check_type("shape", shape, tuple, list)
            given = [_UNKNOWN_LENGTH if length is None else length for length in shape]
            lengths = [_integer("a length", length, _UNKNOWN_LENGTH) for length in given]
        if range is not None:
            _check_type("range", range, tuple, list)
            least, most = (_integer("an end of range", end) for end in range)
            range = least, most
        self._builder.input(name, name_of(dtype), lengths, format, range)
        self._inputs.append(name)
        return name

    def constant(self, name: str, array: Array, *, format: Format = "ND") -> str:
        """Add a copy of the array. No gradient flows to it."""
        _check_text("the name", name)
        _check_text("format", format)
        if hasattr(array, "detach"):
            array = array.detach()
        _check_tensors((array,))
        self._builder.constant(name, array, format)
        return name

    def node(self, name: str, op: str, /, *inputs: Source | None, **attributes: Any) -> str:
        """Add an operator, such as "RmsNorm". An optional input is None, or left off the end."""
        _check_text("the name", name)
        _check_text("the operator", op)
        if "dtype" in attributes:
            attributes["dtype"] = name_of(attributes["dtype"])
        sources = [("", "") if source is None else _pair(source) for source in inputs]
        self._builder.node(name, op, sources, attributes)
        return name

    def output(self, *sources: Source) -> None:
        """Declare the next of a run's results."""
        for pair in [_pair(source) for source in sources]:
            self._builder.output(pair)

    def compile(
        self,
        *,
        skip: Iterable[str] = (),
        allow_precision_change: bool = False,
        max_plans: int = 16,
    ) -> "CompiledGraph":
        """Check the graph, and make it ready to run.

        Args:
            skip: The passes to switch off. With `passes()`, the graph runs as it was written.
            allow_precision_change: Lets passes drop and add roundings.
            max_plans: For how many different shapes and strides of the feeds it keeps plans.
        """
        _check_type("skip", skip, Iterable)
        names = [skip] if isinstance(skip, str) else list(skip)
        for name in names:
            _check_text("a pass to skip", name)
        _check_type("allow_precision_change", allow_precision_change, bool)
        max_plans = _integer("max_plans", max_plans, 1)
        runner = _core.GraphRunner(self._builder, names, allow_precision_change, max_plans)
        return CompiledGraph(runner, tuple(self._inputs))


class CompiledGraph:
    """What `Graph.compile` gives. Any number of threads may use it at once."""

    def __init__(self, _runner: _core.GraphRunner, _inputs: tuple[str, ...], /) -> None:
        self._runner = _runner
        self._inputs = _inputs

    def run(self, feeds: Feeds, *, out: Sequence[Array] | None = None) -> tuple[Array, ...]:
        """Return the outputs, as arrays of the first feed's kind.

        `out` has a contiguous array for each, which overlaps no other and no feed.
        """
        arrays = self._ordered(feeds)
        if out is None:
            return self._runner.run(arrays)
        _check_type("out", out, list, tuple)
        targets = tuple(out)
        _check_tensors(targets)
        self._runner.run_into(arrays, targets)
        return targets

    def schedule(self, feeds: Feeds | None = None) -> Schedule:
        """What runs and the passes' report: for the declared shapes, or for these feeds."""
        return self._runner.schedule(None if feeds is None else self._ordered(feeds))

    def profile(self, feeds: Feeds, *, runs: int = 15) -> Profile:
        """Time the graph as it was written and as it runs. Each duration is a median of `runs`."""
        return self._runner.profile(self._ordered(feeds), _integer("runs", runs, 1))

    def _ordered(self, feeds: Feeds) -> tuple[Array, ...]:
        if isinstance(feeds, list | tuple):
            arrays = tuple(feeds)
        elif isinstance(feeds, Mapping):
            for name in self._inputs:
                if name not in feeds:
                    raise TypeError(f'input "{name}": it has no feed')
            if len(feeds) > len(self._inputs):
                extra = next(name for name in feeds if name not in self._inputs)
                raise ValueError(f'Graph: there is a feed "{extra}", but no such input')
            arrays = tuple(feeds[name] for name in self._inputs)
        else:
            came = type(feeds).__name__
            raise TypeError(f"Graph: feeds has type {came}, but must be dict, list or tuple")
        _check_tensors(arrays)
        return arrays
