"""Modules with the arguments and the state dicts of `torch.nn`'s."""

from abc import ABCMeta
from collections.abc import Sequence
from typing import Any, get_args

import torch
from torch import Tensor, nn

from normfuse._functions import Rounding, layer_norm, rms_norm
from normfuse._operators import SKIP

# What torch.nn.RMSNorm takes for every dtype that is computed in float32.
DEFAULT_EPS = torch.finfo(torch.float32).eps


class _CountsPatchedModules(ABCMeta):
    """A patched module is an instance of the class here whose formula it runs."""

    def __instancecheck__(cls, instance: object) -> bool:
        norm = getattr(instance, "__dict__", {}).get("_normfuse")
        return getattr(norm, "stands_for", None) is cls or super().__instancecheck__(instance)


def _check_shape(module: "RMSNorm | LayerNorm", x: Tensor) -> None:
    """For a module without a weight, whose shape the library would check."""
    shape = module.normalized_shape
    if tuple(x.shape[-len(shape) :]) != shape:
        raise ValueError(
            f"{type(module).__name__}: x has shape {list(x.shape)}, but must end in {list(shape)}"
        )


class RMSNorm(nn.RMSNorm, metaclass=_CountsPatchedModules):
    """`torch.nn.RMSNorm` on the fused kernel, with the `rounding` and `gamma_offset` of `rms_norm`.

    The weight starts at `1 - gamma_offset`.
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        rounding: Rounding = "unfused",
        gamma_offset: float = 0.0,
    ) -> None:
        if rounding not in get_args(Rounding):
            raise ValueError(f"rounding is {rounding!r}, but must be one of {get_args(Rounding)}")
        shape = normalized_shape if isinstance(normalized_shape, int) else list(normalized_shape)
        self.rounding = rounding
        self.gamma_offset = gamma_offset
        super().__init__(shape, eps, elementwise_affine, device, dtype)

    def reset_parameters(self) -> None:
        if self.elementwise_affine:
            nn.init.constant_(self.weight, 1 - self.gamma_offset)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if weight is None:
            _check_shape(self, x)
        epsilon = DEFAULT_EPS if self.eps is None else self.eps
        y: Tensor = rms_norm(
            x,
            weight,
            epsilon,
            axes=len(self.normalized_shape),
            rounding=self.rounding,
            gamma_offset=self.gamma_offset,
            out=(None, SKIP),
        ).y
        return y

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, rounding={self.rounding}, gamma_offset={self.gamma_offset}"


class LayerNorm(nn.LayerNorm, metaclass=_CountsPatchedModules):
    """`torch.nn.LayerNorm` on the fused kernel."""

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        if weight is None:
            _check_shape(self, input)
        y: Tensor = layer_norm(
            input,
            weight,
            self.bias,
            self.eps,
            axes=len(self.normalized_shape),
            out=(None, SKIP, SKIP),
        ).y
        return y
