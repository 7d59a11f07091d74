from collections.abc import Callable, Sequence
from typing import Any

version: str

class Operator:
    def __init__(
        self,
        name: str,
        inputs: Sequence[str],
        attributes: Sequence[str],
        kinds: Sequence[str],
        outputs: Sequence[str],
        /,
    ) -> None:
        """An attribute that ends in `?` may be None, and `src` is the first input's format."""

    def call(
        self, inputs: tuple[Any, ...], attributes: tuple[Any, ...], out: Any, result: type | None, /
    ) -> Any:
        """Returns NotImplemented, having done nothing, where PyTorch has a part to play."""

    def has_plain_tensors(self, inputs: tuple[Any, ...], /) -> bool:
        """Whether PyTorch's dispatcher would do nothing for these but see to autograd."""

    def call_as_kernel(self, inputs: tuple[Any, ...], attributes: tuple[Any, ...], /) -> Any:
        """For tensors, once PyTorch has seen to everything but the arithmetic."""

def bind_torch(watchers: tuple[Callable[[], int], ...], /) -> None: ...
def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def targets() -> list[str]: ...
