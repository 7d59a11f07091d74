from collections.abc import Callable, Sequence
from typing import Any

version: str

class Operator:
    def __init__(
        self,
        name: str,
        inputs: Sequence[str],
        attributes: Sequence[tuple[str, str, bool]],
        outputs: Sequence[tuple[str, bool]],
        least_arguments: int,
        skip: object,
        /,
    ) -> None:
        """Attributes have a name, a type's name, and whether None will do. `src` is the first
        input's format. Outputs have a name, and whether `skip` may stand for them in `out`.
        A kernel's arguments after the first `least_arguments` may be left off.
        """

    def call(
        self, inputs: tuple[Any, ...], attributes: dict[str, Any], out: Any, result: type | None, /
    ) -> Any:
        """Returns NotImplemented, having done nothing, where PyTorch has a part to play."""

    def has_plain_tensors(self, inputs: tuple[Any, ...], /) -> bool:
        """Whether PyTorch's dispatcher would do nothing for these but see to autograd."""

    def call_as_kernel(self, *arguments: Any, skipped: int = 0) -> Any:
        """For tensors, once PyTorch has seen to everything but the arithmetic."""

    def call_as_overload(self, dispatcher: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Runs the kernel if that is all that `dispatcher` would do, and else calls it."""

class ModuleKernel:
    def __init__(
        self,
        op: str,
        attributes: dict[str, Any],
        roles: str,
        row: Sequence[int],
        admitted: Sequence[Sequence[Any]],
        layout: str,
        /,
    ) -> None:
        """`roles` has a letter for each input: "x" for those with the first's shape, which ends in
        `row`, "w" for weights of that shape, and "a" for angles. `admitted` has sets of their
        dtypes, with None for an absent one. `layout` is that of y for an x with permuted axes.
        """

    def call(self, inputs: tuple[Any, ...], devices: int, /) -> Any:
        """Returns y. Or None, if there is an objection, a watcher or a layout to see to; or else
        NotImplemented, if there is a gradient. `devices` has bit 0 for the CPU and bit 1 for CUDA.
        """

    def turn_each(
        self, tensors: tuple[Any, ...], placing: tuple[int, int, int, int], devices: int, /
    ) -> Any:
        """`call` for one or two x, and then cos and sin, with None in place of NotImplemented.

        `placing` has the ranks of x and of the tables, where the tables get another axis or else
        -1, and how many of x's columns each entry of a table has to cover.
        """

    def objection(self, inputs: tuple[Any, ...], devices: int, /) -> str:
        """Why the kernel cannot take these, or nothing."""

    def run(self, inputs: tuple[Any, ...], with_statistics: bool, /) -> list[Any]:
        """The outputs, whatever may be watching. y is dense if it cannot have the `layout`."""

class Pins:
    def __init__(self, pins: tuple[Any, ...], /) -> None: ...
    def hold(self, module: Any, /) -> bool:
        """Whether `first_change` would find none."""

def may_overlap(tensor: Any, others: tuple[Any, ...], /) -> bool:
    """By byte span, with any tensor among the others or in a list or tuple there."""

class GraphBuilder:
    def copy(self) -> GraphBuilder: ...
    def input(
        self, name: str, dtype: str, shape: list[int], format: str, range: tuple[int, int] | None, /
    ) -> None: ...
    def constant(self, name: str, array: Any, format: str, /) -> None: ...
    def node(
        self, name: str, op: str, inputs: list[tuple[str, str]], attributes: dict[str, Any], /
    ) -> None: ...
    def output(self, source: tuple[str, str], /) -> None: ...

class GraphRunner:
    """Tensors among its arrays must be plain, and `bind_torch` must have been called."""

    def __init__(
        self, graph: GraphBuilder, skip: list[str], allow_precision_change: bool, max_plans: int, /
    ) -> None: ...
    def run(self, feeds: tuple[Any, ...], /) -> tuple[Any, ...]: ...
    def run_into(self, feeds: tuple[Any, ...], out: tuple[Any, ...], /) -> None: ...
    def schedule(self, feeds: tuple[Any, ...] | None, /) -> Schedule: ...
    def profile(self, feeds: tuple[Any, ...], runs: int, /) -> Profile: ...

class TensorDesc:
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int | None, ...] | None: ...
    @property
    def format(self) -> str: ...

class Rewrite:
    @property
    def pass_name(self) -> str: ...
    @property
    def is_applied(self) -> bool: ...
    @property
    def nodes(self) -> list[str]: ...
    @property
    def text(self) -> str: ...

class ScheduledNode:
    @property
    def name(self) -> str: ...
    @property
    def op(self) -> str: ...
    @property
    def absorbed(self) -> list[str]: ...
    @property
    def inputs(self) -> list[tuple[str, str] | None]: ...
    @property
    def outputs(self) -> dict[str, TensorDesc]: ...
    @property
    def seconds(self) -> float: ...

class Schedule:
    @property
    def nodes(self) -> list[ScheduledNode]: ...
    @property
    def outputs(self) -> list[tuple[str, str]]: ...
    @property
    def output_descs(self) -> list[TensorDesc]: ...
    @property
    def rewrites(self) -> list[Rewrite]: ...
    @property
    def intermediate_bytes(self) -> int: ...
    @property
    def workspace_size(self) -> int: ...
    @property
    def seconds(self) -> float: ...
    @property
    def cast_share(self) -> float: ...
    def to_dot(self) -> str: ...

class Profile:
    @property
    def before(self) -> Schedule: ...
    @property
    def after(self) -> Schedule: ...
    @property
    def advice(self) -> list[str]: ...
    def to_dot(self) -> str: ...
    def to_chrome_trace(self) -> str: ...

def passes() -> list[str]: ...
def operators() -> list[str]: ...
def manifest(op: str, /) -> str: ...
def bind_torch(watchers: tuple[Callable[[], int], ...], /) -> None: ...
def run_command_line(arguments: list[bytes], /) -> int: ...
def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def release_memory() -> int: ...
def devices() -> list[str]: ...
def targets() -> list[str]: ...
